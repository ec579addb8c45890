//! 64-bit RISC-V. Values are kept sign-extended, which does not change how they compare.

#[rustfmt::skip]
macro_rules! instruction {
    (set $d:ident, $n:literal) => { concat!("li {", stringify!($d), "}, ", $n) };
    (copy $d:ident, $s:ident) => { concat!("mv {", stringify!($d), "}, {", stringify!($s), "}") };
    (add $d:ident, $s:ident) => { concat!("addw {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (sub $d:ident, $s:ident) => { concat!("subw {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (xor $d:ident, $s:ident) => { concat!("xor {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (mul $d:ident, $s:ident) => { concat!("mulw {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (plus $d:ident, $n:literal) => { concat!("addiw {", stringify!($d), "}, {", stringify!($d), "}, ", $n) };
    (minus $d:ident, $n:literal) => { concat!("addiw {", stringify!($d), "}, {", stringify!($d), "}, -", $n) };
    (shl $d:ident, $n:literal) => { concat!("slliw {", stringify!($d), "}, {", stringify!($d), "}, ", $n) };
    (shr $d:ident, $n:literal) => { concat!("srliw {", stringify!($d), "}, {", stringify!($d), "}, ", $n) };
    (mask $d:ident, $n:literal) => { concat!("slliw {", stringify!($d), "}, {", stringify!($d), "}, 32 - ", $n, "\nsrliw {", stringify!($d), "}, {", stringify!($d), "}, 32 - ", $n) };
    (load_byte $d:ident, $b:ident, $i:ident) => { concat!("add {t}, {", stringify!($b), "}, {", stringify!($i), "}\nlbu {", stringify!($d), "}, 0({t})") };
    (load_word $d:ident, $b:ident, $i:ident) => { concat!("add {t}, {", stringify!($b), "}, {", stringify!($i), "}\nlw {", stringify!($d), "}, 0({t})") };
    (store_word $s:ident, $b:ident, $i:ident) => { concat!("add {t}, {", stringify!($b), "}, {", stringify!($i), "}\nsw {", stringify!($s), "}, 0({t})") };
    (if_below $x:ident, $y:ident, $to:literal) => { concat!("bltu {", stringify!($x), "}, {", stringify!($y), "}, ", $to) };
    (if_unequal $x:ident, $y:ident, $to:literal) => { concat!("bne {", stringify!($x), "}, {", stringify!($y), "}, ", $to) };
    (if_not_zero $x:ident, $to:literal) => { concat!("bnez {", stringify!($x), "}, ", $to) };
    (goto $to:literal) => { concat!("j ", $to) };
}

macro_rules! on_this_processor {
    ($($rest:tt)+) => {
        assemble!(reg [] $($rest)+)
    };
}
