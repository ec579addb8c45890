//! The kernels' fixed data: 128 KiB that all threads share, and 16 KiB of scratch space for each kernel that needs it.

use std::sync::LazyLock;

pub(super) const MULTIPLIER: u32 = 0x9e37_79b1;
pub(super) const TEXT_BYTES: usize = 1 << 16;
/// Blanks after the text, so that a word or a match which starts at its end stays in bounds.
const PADDING: usize = 64;
const TABLE_WORDS: usize = 1 << 14;
const VOCABULARY: u32 = 4096;

pub(super) type Scratch = [u32; 4096];

pub(super) struct Data {
    /// Made-up words, of which a few are common and most are rare, in lines.
    pub text: Vec<u8>,
    /// Sorted.
    pub table: Vec<u32>,
}

/// Marsaglia's xorshift random generator. It is not from a crate, whose output may change between versions.
pub(super) struct Xorshift(pub u32);

impl Xorshift {
    pub(super) fn next(&mut self) -> u32 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 17;
        self.0 ^= self.0 << 5;
        self.0
    }

    /// A random number below `limit`, biased towards small values.
    fn skewed(&mut self, limit: u32) -> usize {
        let bound = 1 + self.next() % limit;
        (self.next() % bound) as usize
    }
}

fn text(draws: &mut Xorshift) -> Vec<u8> {
    const LETTERS: &[u8; 26] = b"etaoinshrdlcumwfgypbvkjxqz";
    let word = |_| (0..2 + draws.next() % 11).map(|_| LETTERS[draws.skewed(26)]).collect();
    let words: Vec<Vec<u8>> = (0..VOCABULARY).map(word).collect();
    let mut text = Vec::with_capacity(TEXT_BYTES + PADDING);
    while text.len() < TEXT_BYTES {
        let rarity = draws.next() % 8;
        text.extend(&words[draws.skewed(VOCABULARY >> rarity)]);
        text.push(if draws.next().is_multiple_of(8) { b'\n' } else { b' ' });
    }
    text.truncate(TEXT_BYTES);
    text.resize(TEXT_BYTES + PADDING, b' ');
    text
}

pub(super) static DATA: LazyLock<Data> = LazyLock::new(|| {
    let mut draws = Xorshift(1);
    let text = text(&mut draws);
    let step = u32::MAX / (1 << 14);
    let table = (0..).take(TABLE_WORDS).map(|index: u32| index * step + draws.next() % step).collect();
    Data { text, table }
});
