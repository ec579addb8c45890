//! 64-bit POWER. A register's upper half may hold garbage, so it is cleared before use as an offset.

#[rustfmt::skip]
macro_rules! instruction {
    (set $d:ident, $n:literal) => { concat!("li {", stringify!($d), "}, ", $n) };
    (copy $d:ident, $s:ident) => { concat!("mr {", stringify!($d), "}, {", stringify!($s), "}") };
    (add $d:ident, $s:ident) => { concat!("add {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (sub $d:ident, $s:ident) => { concat!("sub {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (xor $d:ident, $s:ident) => { concat!("xor {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (mul $d:ident, $s:ident) => { concat!("mullw {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (plus $d:ident, $n:literal) => { concat!("addi {", stringify!($d), "}, {", stringify!($d), "}, ", $n) };
    (minus $d:ident, $n:literal) => { concat!("addi {", stringify!($d), "}, {", stringify!($d), "}, -", $n) };
    (shl $d:ident, $n:literal) => { concat!("slwi {", stringify!($d), "}, {", stringify!($d), "}, ", $n) };
    (shr $d:ident, $n:literal) => { concat!("srwi {", stringify!($d), "}, {", stringify!($d), "}, ", $n) };
    (mask $d:ident, $n:literal) => { concat!("clrlwi {", stringify!($d), "}, {", stringify!($d), "}, 32 - ", $n) };
    (load_byte $d:ident, $b:ident, $i:ident) => { concat!("clrldi {t}, {", stringify!($i), "}, 32\nlbzx {", stringify!($d), "}, {", stringify!($b), "}, {t}") };
    (load_word $d:ident, $b:ident, $i:ident) => { concat!("clrldi {t}, {", stringify!($i), "}, 32\nlwzx {", stringify!($d), "}, {", stringify!($b), "}, {t}") };
    (store_word $s:ident, $b:ident, $i:ident) => { concat!("clrldi {t}, {", stringify!($i), "}, 32\nstwx {", stringify!($s), "}, {", stringify!($b), "}, {t}") };
    (if_below $x:ident, $y:ident, $to:literal) => { concat!("cmplw {", stringify!($x), "}, {", stringify!($y), "}\nblt ", $to) };
    (if_unequal $x:ident, $y:ident, $to:literal) => { concat!("cmplw {", stringify!($x), "}, {", stringify!($y), "}\nbne ", $to) };
    (if_not_zero $x:ident, $to:literal) => { concat!("cmplwi {", stringify!($x), "}, 0\nbne ", $to) };
    (goto $to:literal) => { concat!("b ", $to) };
}

macro_rules! on_this_processor {
    ($($rest:tt)+) => {
        assemble!(reg_nonzero ["cr0"] $($rest)+)
    };
}
