//! The five benchmark kernels. They are assembly, so that no compiler or build profile can change the score. Each is
//! written once, in 18 generic instructions that each file in `isa/` translates for its processor.
//!
//! Values have 32 bits, and offsets count bytes. A kernel starts with its seed in `s`, a large odd number in `k` and 0
//! in `r`, which is its result. A load or a store may use `t`. `reference.rs` has the same five in Rust.
//!
//! Any change here, or to the data, makes a new `WORK_VERSION`.

#![allow(unsafe_code)]

use super::data::{Data, MULTIPLIER, Scratch};

macro_rules! line {
    (label $name:literal) => {
        concat!($name, ":")
    };
    (repeat $times:literal) => {
        concat!(".rept ", $times)
    };
    (for_each $values:literal) => {
        concat!(".irp value, ", $values)
    };
    (end $what:ident) => {
        ".endr"
    };
    ($($instruction:tt)+) => {
        instruction!($($instruction)+)
    };
}

macro_rules! assemble {
    ($class:ident [$($clobber:tt)?] $data:expr, $own:expr, $seed:expr; $($name:ident $($operand:tt),+;)+) => {{
        let result: usize;
        std::arch::asm!(
            "/* {data} {own} {r} {s} {k} {n} {w} {x} {y} {z} {t} */",
            // LLVM takes this block's size from its text, and does not expand repeats. This emits nothing, but makes it
            // allow for the longest kernel. Otherwise, on 32-bit Arm, it puts a constant beyond the reach of its load.
            ".if 0", ".space 65536", ".endif",
            // Adding 0 puts the inputs in the form in which this processor keeps 32-bit values.
            instruction!(plus s, 0),
            instruction!(plus k, 0),
            instruction!(set r, 0),
            ".p2align 6",
            $(line!($name $($operand),+),)+
            data = in($class) $data,
            own = in($class) $own,
            s = inout($class) $seed as usize => _,
            k = inout($class) MULTIPLIER as usize => _,
            r = out($class) result,
            n = out($class) _, w = out($class) _, x = out($class) _, y = out($class) _, z = out($class) _,
            t = out($class) _,
            $(out($clobber) _,)?
            options(nostack),
        );
        u32::try_from(result & 0xffff_ffff).unwrap_or_default()
    }};
}

/// Two hashes of each of 1024 words, or ends of words, from all over the text.
#[inline(never)]
#[rustfmt::skip]
pub(super) fn hash_words(data: &Data, scratch: &mut Scratch, seed: u32) -> u32 {
    // SAFETY: each word starts within the text, and ends at the latest at the blanks that follow it.
    unsafe { on_this_processor!(data.text.as_ptr(), scratch.as_mut_ptr(), seed;
        set n, 1024;
        label 2;
            mul s, k; plus s, 1; copy x, s; shr x, 16;
            set y, 0; set z, 0;
            label 3;
                load_byte w, data, x; plus x, 1;
                xor y, w; mul y, k;
                copy t, z; shl t, 5; add z, t; add z, w;
                set t, 32; if_below t, w, "3b";
            xor y, z; add r, y;
            minus n, 1; if_not_zero n, "2b";
    ) }
}

/// What a compressor does: looks up where the next three bytes were last seen, and how far the two places agree.
#[inline(never)]
#[rustfmt::skip]
pub(super) fn find_matches(data: &Data, scratch: &mut Scratch, seed: u32) -> u32 {
    // SAFETY: both places are masked to the text, and a match ends within its padding. A slot has 12 bits.
    unsafe { on_this_processor!(data.text.as_ptr(), scratch.as_mut_ptr(), seed;
        copy x, s; shr x, 16; set n, 1024;
        label 2;
            load_byte y, data, x; copy z, x;
            repeat 2;
                plus z, 1; load_byte w, data, z; shl y, 8; xor y, w;
            end repeat;
            mul y, k; shr y, 20; shl y, 2;
            load_word z, own, y; store_word x, own, y; mask z, 16;
            set s, 16;
            label 3;
                load_byte w, data, x; load_byte y, data, z; if_unequal w, y, "4f";
                plus x, 1; plus z, 1; minus s, 1; if_not_zero s, "3b";
            label 4;
            add r, x; plus x, 1; mask x, 16;
            minus n, 1; if_not_zero n, "2b";
    ) }
}

/// Shell's sort of 256 fresh numbers.
#[inline(never)]
#[rustfmt::skip]
pub(super) fn sort_numbers(data: &Data, scratch: &mut Scratch, seed: u32) -> u32 {
    // SAFETY: every offset is a multiple of 4 below 1024, which the scratch space exceeds.
    unsafe { on_this_processor!(data.text.as_ptr(), scratch.as_mut_ptr(), seed;
        set n, 1024; set x, 0;
        label 2;
            mul s, k; plus s, 1; store_word s, own, x; plus x, 4; if_below x, n, "2b";
        for_each "160, 52, 16, 4";
            set s, "\\value"; copy x, s;
            label 3;
                load_word w, own, x; copy y, x;
                label 4;
                    sub y, s; load_word z, own, y; add y, s; if_below z, w, "5f";
                    store_word z, own, y; sub y, s; if_below y, s, "5f"; goto "4b";
                label 5;
                store_word w, own, y; plus x, 4; if_below x, n, "3b";
        end for_each;
        set x, 0;
        label 6;
            load_word w, own, x; mul r, k; add r, w; plus x, 4; if_below x, n, "6b";
    ) }
}

/// 192 binary searches of a sorted table.
#[inline(never)]
#[rustfmt::skip]
pub(super) fn search_table(data: &Data, scratch: &mut Scratch, seed: u32) -> u32 {
    // SAFETY: the steps are 32768 down to 4, so an offset is a multiple of 4 below the table's 65536 bytes.
    unsafe { on_this_processor!(data.table.as_ptr(), scratch.as_mut_ptr(), seed;
        set n, 192;
        label 2;
            mul s, k; plus s, 1; set x, 0; set y, 128; shl y, 8;
            label 3;
                copy z, x; add z, y; load_word w, data, z; if_below s, w, "4f";
                copy x, z;
                label 4;
                shr y, 1; set t, 2; if_unequal y, t, "3b";
            add r, x;
            minus n, 1; if_not_zero n, "2b";
    ) }
}

/// Sums and counts the lines of 12288 bytes, in a loop unrolled 768 times. Like a large program, it depends on the
/// capacity of the instruction caches and the branch predictor.
#[inline(never)]
#[rustfmt::skip]
pub(super) fn scan_lines(data: &Data, scratch: &mut Scratch, seed: u32) -> u32 {
    // SAFETY: it starts in the text's first half, and reads less than the second half's length.
    unsafe { on_this_processor!(data.text.as_ptr(), scratch.as_mut_ptr(), seed;
        copy x, s; shr x, 17; set n, 16; set k, 31; set y, 0; set z, 0;
        label 3;
            repeat 768;
                load_byte w, data, x; plus x, 1; add y, w; xor z, y; add r, z; if_below k, w, "4f";
                plus r, 1; set y, 0;
                label 4;
            end repeat;
            minus n, 1; set t, 1; if_below n, t, "5f"; goto "3b";
        label 5;
    ) }
}
