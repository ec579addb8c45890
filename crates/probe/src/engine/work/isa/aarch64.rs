//! 64-bit Arm.

#[rustfmt::skip]
macro_rules! instruction {
    (set $d:ident, $n:literal) => { concat!("mov {", stringify!($d), ":w}, #", $n) };
    (copy $d:ident, $s:ident) => { concat!("mov {", stringify!($d), ":w}, {", stringify!($s), ":w}") };
    (add $d:ident, $s:ident) => { concat!("add {", stringify!($d), ":w}, {", stringify!($d), ":w}, {", stringify!($s), ":w}") };
    (sub $d:ident, $s:ident) => { concat!("sub {", stringify!($d), ":w}, {", stringify!($d), ":w}, {", stringify!($s), ":w}") };
    (xor $d:ident, $s:ident) => { concat!("eor {", stringify!($d), ":w}, {", stringify!($d), ":w}, {", stringify!($s), ":w}") };
    (mul $d:ident, $s:ident) => { concat!("mul {", stringify!($d), ":w}, {", stringify!($d), ":w}, {", stringify!($s), ":w}") };
    (plus $d:ident, $n:literal) => { concat!("add {", stringify!($d), ":w}, {", stringify!($d), ":w}, #", $n) };
    (minus $d:ident, $n:literal) => { concat!("sub {", stringify!($d), ":w}, {", stringify!($d), ":w}, #", $n) };
    (shl $d:ident, $n:literal) => { concat!("lsl {", stringify!($d), ":w}, {", stringify!($d), ":w}, #", $n) };
    (shr $d:ident, $n:literal) => { concat!("lsr {", stringify!($d), ":w}, {", stringify!($d), ":w}, #", $n) };
    (mask $d:ident, $n:literal) => { concat!("ubfx {", stringify!($d), ":w}, {", stringify!($d), ":w}, #0, #", $n) };
    (load_byte $d:ident, $b:ident, $i:ident) => { concat!("ldrb {", stringify!($d), ":w}, [{", stringify!($b), "}, {", stringify!($i), ":w}, uxtw]") };
    (load_word $d:ident, $b:ident, $i:ident) => { concat!("ldr {", stringify!($d), ":w}, [{", stringify!($b), "}, {", stringify!($i), ":w}, uxtw]") };
    (store_word $s:ident, $b:ident, $i:ident) => { concat!("str {", stringify!($s), ":w}, [{", stringify!($b), "}, {", stringify!($i), ":w}, uxtw]") };
    (if_below $x:ident, $y:ident, $to:literal) => { concat!("cmp {", stringify!($x), ":w}, {", stringify!($y), ":w}\nb.lo ", $to) };
    (if_unequal $x:ident, $y:ident, $to:literal) => { concat!("cmp {", stringify!($x), ":w}, {", stringify!($y), ":w}\nb.ne ", $to) };
    (if_not_zero $x:ident, $to:literal) => { concat!("cbnz {", stringify!($x), ":w}, ", $to) };
    (goto $to:literal) => { concat!("b ", $to) };
}

macro_rules! on_this_processor {
    ($($rest:tt)+) => {
        assemble!(reg [] $($rest)+)
    };
}
