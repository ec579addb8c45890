//! IBM Z. These instructions leave the upper half of a register alone, so it is cleared for an offset.

#[rustfmt::skip]
macro_rules! instruction {
    (set $d:ident, $n:literal) => { concat!("lhi {", stringify!($d), "}, ", $n) };
    (copy $d:ident, $s:ident) => { concat!("lr {", stringify!($d), "}, {", stringify!($s), "}") };
    (add $d:ident, $s:ident) => { concat!("ar {", stringify!($d), "}, {", stringify!($s), "}") };
    (sub $d:ident, $s:ident) => { concat!("sr {", stringify!($d), "}, {", stringify!($s), "}") };
    (xor $d:ident, $s:ident) => { concat!("xr {", stringify!($d), "}, {", stringify!($s), "}") };
    (mul $d:ident, $s:ident) => { concat!("msr {", stringify!($d), "}, {", stringify!($s), "}") };
    (plus $d:ident, $n:literal) => { concat!("ahi {", stringify!($d), "}, ", $n) };
    (minus $d:ident, $n:literal) => { concat!("ahi {", stringify!($d), "}, -", $n) };
    (shl $d:ident, $n:literal) => { concat!("sll {", stringify!($d), "}, ", $n) };
    (shr $d:ident, $n:literal) => { concat!("srl {", stringify!($d), "}, ", $n) };
    (mask $d:ident, $n:literal) => { concat!("nilf {", stringify!($d), "}, (1 << ", $n, ") - 1") };
    (load_byte $d:ident, $b:ident, $i:ident) => { concat!("llgfr {t}, {", stringify!($i), "}\nllc {", stringify!($d), "}, 0({t}, {", stringify!($b), "})") };
    (load_word $d:ident, $b:ident, $i:ident) => { concat!("llgfr {t}, {", stringify!($i), "}\nl {", stringify!($d), "}, 0({t}, {", stringify!($b), "})") };
    (store_word $s:ident, $b:ident, $i:ident) => { concat!("llgfr {t}, {", stringify!($i), "}\nst {", stringify!($s), "}, 0({t}, {", stringify!($b), "})") };
    (if_below $x:ident, $y:ident, $to:literal) => { concat!("clrjl {", stringify!($x), "}, {", stringify!($y), "}, ", $to) };
    (if_unequal $x:ident, $y:ident, $to:literal) => { concat!("clrjlh {", stringify!($x), "}, {", stringify!($y), "}, ", $to) };
    (if_not_zero $x:ident, $to:literal) => { concat!("cijlh {", stringify!($x), "}, 0, ", $to) };
    (goto $to:literal) => { concat!("j ", $to) };
}

macro_rules! on_this_processor {
    ($($rest:tt)+) => {
        assemble!(reg_addr [] $($rest)+)
    };
}
