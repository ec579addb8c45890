//! 32-bit Arm, in instructions that ARMv6 has too.

#[rustfmt::skip]
macro_rules! instruction {
    (set $d:ident, $n:literal) => { concat!("mov {", stringify!($d), "}, #", $n) };
    (copy $d:ident, $s:ident) => { concat!("mov {", stringify!($d), "}, {", stringify!($s), "}") };
    (add $d:ident, $s:ident) => { concat!("add {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (sub $d:ident, $s:ident) => { concat!("sub {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (xor $d:ident, $s:ident) => { concat!("eor {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (mul $d:ident, $s:ident) => { concat!("mul {", stringify!($d), "}, {", stringify!($d), "}, {", stringify!($s), "}") };
    (plus $d:ident, $n:literal) => { concat!("add {", stringify!($d), "}, {", stringify!($d), "}, #", $n) };
    (minus $d:ident, $n:literal) => { concat!("sub {", stringify!($d), "}, {", stringify!($d), "}, #", $n) };
    (shl $d:ident, $n:literal) => { concat!("lsl {", stringify!($d), "}, {", stringify!($d), "}, #", $n) };
    (shr $d:ident, $n:literal) => { concat!("lsr {", stringify!($d), "}, {", stringify!($d), "}, #", $n) };
    (mask $d:ident, $n:literal) => { concat!("lsl {", stringify!($d), "}, {", stringify!($d), "}, #(32 - ", $n, ")\nlsr {", stringify!($d), "}, {", stringify!($d), "}, #(32 - ", $n, ")") };
    (load_byte $d:ident, $b:ident, $i:ident) => { concat!("ldrb {", stringify!($d), "}, [{", stringify!($b), "}, {", stringify!($i), "}]") };
    (load_word $d:ident, $b:ident, $i:ident) => { concat!("ldr {", stringify!($d), "}, [{", stringify!($b), "}, {", stringify!($i), "}]") };
    (store_word $s:ident, $b:ident, $i:ident) => { concat!("str {", stringify!($s), "}, [{", stringify!($b), "}, {", stringify!($i), "}]") };
    (if_below $x:ident, $y:ident, $to:literal) => { concat!("cmp {", stringify!($x), "}, {", stringify!($y), "}\nblo ", $to) };
    (if_unequal $x:ident, $y:ident, $to:literal) => { concat!("cmp {", stringify!($x), "}, {", stringify!($y), "}\nbne ", $to) };
    (if_not_zero $x:ident, $to:literal) => { concat!("cmp {", stringify!($x), "}, #0\nbne ", $to) };
    (goto $to:literal) => { concat!("b ", $to) };
}

macro_rules! on_this_processor {
    ($($rest:tt)+) => {
        assemble!(reg [] $($rest)+)
    };
}
