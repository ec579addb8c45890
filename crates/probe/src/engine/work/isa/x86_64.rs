//! x86-64. Writing 32 bits clears the upper half, so any value can be an offset.

#[rustfmt::skip]
macro_rules! instruction {
    (set $d:ident, $n:literal) => { concat!("mov {", stringify!($d), ":e}, ", $n) };
    (copy $d:ident, $s:ident) => { concat!("mov {", stringify!($d), ":e}, {", stringify!($s), ":e}") };
    (add $d:ident, $s:ident) => { concat!("add {", stringify!($d), ":e}, {", stringify!($s), ":e}") };
    (sub $d:ident, $s:ident) => { concat!("sub {", stringify!($d), ":e}, {", stringify!($s), ":e}") };
    (xor $d:ident, $s:ident) => { concat!("xor {", stringify!($d), ":e}, {", stringify!($s), ":e}") };
    (mul $d:ident, $s:ident) => { concat!("imul {", stringify!($d), ":e}, {", stringify!($s), ":e}") };
    (plus $d:ident, $n:literal) => { concat!("add {", stringify!($d), ":e}, ", $n) };
    (minus $d:ident, $n:literal) => { concat!("sub {", stringify!($d), ":e}, ", $n) };
    (shl $d:ident, $n:literal) => { concat!("shl {", stringify!($d), ":e}, ", $n) };
    (shr $d:ident, $n:literal) => { concat!("shr {", stringify!($d), ":e}, ", $n) };
    (mask $d:ident, $n:literal) => { concat!("and {", stringify!($d), ":e}, (1 << ", $n, ") - 1") };
    (load_byte $d:ident, $b:ident, $i:ident) => { concat!("movzx {", stringify!($d), ":e}, byte ptr [{", stringify!($b), "} + {", stringify!($i), ":r}]") };
    (load_word $d:ident, $b:ident, $i:ident) => { concat!("mov {", stringify!($d), ":e}, [{", stringify!($b), "} + {", stringify!($i), ":r}]") };
    (store_word $s:ident, $b:ident, $i:ident) => { concat!("mov [{", stringify!($b), "} + {", stringify!($i), ":r}], {", stringify!($s), ":e}") };
    (if_below $x:ident, $y:ident, $to:literal) => { concat!("cmp {", stringify!($x), ":e}, {", stringify!($y), ":e}\njb ", $to) };
    (if_unequal $x:ident, $y:ident, $to:literal) => { concat!("cmp {", stringify!($x), ":e}, {", stringify!($y), ":e}\njne ", $to) };
    (if_not_zero $x:ident, $to:literal) => { concat!("test {", stringify!($x), ":e}, {", stringify!($x), ":e}\njnz ", $to) };
    (goto $to:literal) => { concat!("jmp ", $to) };
}

macro_rules! on_this_processor {
    ($($rest:tt)+) => {
        assemble!(reg [] $($rest)+)
    };
}
