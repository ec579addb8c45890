//! Parses and encodes the binary SMBIOS table.

use truehz_probe::units::Mhz;

use super::{Processor, Smbios, SmbiosError, Status, meaningful};

const SYSTEM: u8 = 1;
const PROCESSOR: u8 = 4;
const END: u8 = 127;
const HEADER_LENGTH: usize = 4;

// Offsets in a system record.
const VENDOR: usize = 0x04;
const PRODUCT: usize = 0x05;
// Offsets in a processor record. A count of 255 or more is stored in a second, 16-bit field.
const MANUFACTURER: usize = 0x07;
const VERSION: usize = 0x10;
const MAX_SPEED: usize = 0x14;
const CURRENT_SPEED: usize = 0x16;
const STATUS: usize = 0x18;
const CORES: (usize, usize) = (0x23, 0x2a);
const CORES_ENABLED: (usize, usize) = (0x24, 0x2c);
const THREADS: (usize, usize) = (0x25, 0x2e);
const PROCESSOR_LENGTH: u8 = 0x30;
const POPULATED: u8 = 0x40;

/// `dmidecode --dump-bin` writes the entry point, and the table at this offset.
const DUMP_OFFSET: usize = 32;

fn is_dump(bytes: &[u8]) -> bool {
    [&b"_SM_"[..], b"_SM3_", b"_DMI_"].iter().any(|anchor| bytes.starts_with(anchor))
}

/// Whether this looks like a binary table. One starts with a low record type, which in text is a control character.
pub(super) fn starts_like_table(bytes: &[u8]) -> bool {
    is_dump(bytes) || bytes.first().is_some_and(|kind| *kind <= PROCESSOR)
}

/// Parses a table, with or without the header that dmidecode or Windows puts before it.
pub(super) fn parse_file(bytes: &[u8]) -> Result<Smbios, SmbiosError> {
    if is_dump(bytes) {
        return parse(bytes.get(DUMP_OFFSET..).unwrap_or_default());
    }
    // Windows's header is 4 version bytes and the table's length. Byte 1 is at most 3, too short for a record's length.
    if let Some((&[_, 0..=3, _, _, a, b, c, d], table)) = bytes.split_first_chunk()
        && u64::from(u32::from_le_bytes([a, b, c, d])) == table.len() as u64
    {
        return parse(table);
    }
    match parse(bytes) {
        Ok(table) if table.processors.is_empty() && table.vendor.is_none() && !starts_like_table(bytes) => {
            Err(SmbiosError::NotSmbios)
        }
        Err(_) if !starts_like_table(bytes) => Err(SmbiosError::NotSmbios),
        result => result,
    }
}

/// One SMBIOS record: fixed fields, which start with the type and length, and then NUL-terminated strings.
struct Record<'a> {
    fields: &'a [u8],
    strings: &'a [u8],
}

impl<'a> Record<'a> {
    /// Splits `bytes` into the first record and the rest. `None` if the record is truncated or damaged.
    fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let length = usize::from(*bytes.get(1)?);
        if length < HEADER_LENGTH {
            return None;
        }
        let (fields, rest) = bytes.split_at_checked(length)?;
        let end = rest.windows(2).position(|pair| pair == [0, 0])?;
        Some((Self { fields, strings: &rest[..end] }, &rest[end + 2..]))
    }

    fn byte(&self, offset: usize) -> Option<u8> {
        self.fields.get(offset).copied()
    }

    fn word(&self, offset: usize) -> Option<u16> {
        Some(u16::from_le_bytes([self.byte(offset)?, self.byte(offset + 1)?]))
    }

    /// The string that the field at `offset` refers to. The field holds a 1-based index.
    fn string(&self, offset: usize) -> Option<String> {
        let index = self.byte(offset)?.checked_sub(1)?;
        meaningful(&String::from_utf8_lossy(self.strings.split(|byte| *byte == 0).nth(index.into())?))
    }
}

fn processor(record: &Record) -> Processor {
    let speed = |offset| Mhz::from_whole(record.word(offset)?.into());
    let count = |(narrow, wide)| {
        let count = record.byte(narrow)?;
        let wide = if count == u8::MAX { record.word(wide) } else { None };
        Some(wide.unwrap_or(count.into())).filter(|count| *count > 0)
    };
    Processor {
        manufacturer: record.string(MANUFACTURER),
        version: record.string(VERSION),
        max: speed(MAX_SPEED),
        current: speed(CURRENT_SPEED),
        status: match record.byte(STATUS) {
            Some(status) if status & POPULATED == 0 => Status::Unpopulated,
            Some(status) if matches!(status & 7, 2 | 3) => Status::Disabled,
            _ => Status::Populated,
        },
        cores: count(CORES),
        cores_enabled: count(CORES_ENABLED),
        threads: count(THREADS),
    }
}

pub(super) fn parse(bytes: &[u8]) -> Result<Smbios, SmbiosError> {
    let mut table = Smbios::default();
    let mut rest = bytes;
    while let Some((record, after)) = Record::split(rest) {
        match record.fields[0] {
            SYSTEM => (table.vendor, table.product) = (record.string(VENDOR), record.string(PRODUCT)),
            PROCESSOR => table.processors.push(processor(&record)),
            END => return Ok(table),
            _ => {}
        }
        rest = after;
    }
    if table.processors.is_empty() {
        return Err(SmbiosError::Truncated(bytes.len() - rest.len()));
    }
    // Some firmware writes no end marker. The table is complete if it has a processor and only padding is left.
    table.is_truncated = rest.iter().any(|byte| *byte != 0);
    Ok(table)
}

fn record(kind: u8, length: u8, strings: [(usize, &Option<String>); 2], fill: impl FnOnce(&mut [u8])) -> Vec<u8> {
    let mut bytes = vec![0; length.into()];
    bytes[..2].copy_from_slice(&[kind, length]);
    fill(&mut bytes);
    let mut texts = Vec::new();
    for (number, (offset, text)) in
        (1..).zip(strings.into_iter().filter_map(|(offset, text)| Some((offset, text.as_deref()?))))
    {
        bytes[offset] = number;
        texts.push(text);
    }
    [&bytes, texts.join("\0").as_bytes(), b"\0\0"].concat()
}

fn encode_processor(processor: &Processor) -> Vec<u8> {
    record(
        PROCESSOR,
        PROCESSOR_LENGTH,
        [(MANUFACTURER, &processor.manufacturer), (VERSION, &processor.version)],
        |bytes| {
            bytes[STATUS] = match processor.status {
                Status::Populated => POPULATED | 1,
                Status::Disabled => POPULATED | 3,
                Status::Unpopulated => 0,
            };
            for (offset, speed) in [(MAX_SPEED, processor.max), (CURRENT_SPEED, processor.current)] {
                let speed = speed.and_then(|speed| u16::try_from(speed.whole()).ok());
                bytes[offset..offset + 2].copy_from_slice(&speed.unwrap_or(0).to_le_bytes());
            }
            for ((narrow, wide), count) in
                [(CORES, processor.cores), (CORES_ENABLED, processor.cores_enabled), (THREADS, processor.threads)]
            {
                bytes[narrow] = u8::try_from(count.unwrap_or(0)).unwrap_or(u8::MAX);
                bytes[wide..wide + 2].copy_from_slice(&count.unwrap_or(0).to_le_bytes());
            }
        },
    )
}

pub(super) fn encode(table: &Smbios) -> Vec<u8> {
    let system = record(SYSTEM, 8, [(VENDOR, &table.vendor), (PRODUCT, &table.product)], |_| ());
    // A truncated table stays truncated, so that replaying a capture reports it too.
    let end: &[u8] = if table.is_truncated { &[END] } else { &[END, 4, 0, 0, 0, 0] };
    system.into_iter().chain(table.processors.iter().flat_map(encode_processor)).chain(end.iter().copied()).collect()
}
