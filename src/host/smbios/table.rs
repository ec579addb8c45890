//! The binary table.

use smbioslib::{SMBiosData, UndefinedStruct};

use super::{Processor, Smbios, SmbiosError, Status, meaningful};
use crate::units::Mhz;

const SYSTEM: u8 = 1;
const PROCESSOR: u8 = 4;
const END: u8 = 127;

// Offsets in a system record.
const VENDOR: usize = 0x04;
const PRODUCT: usize = 0x05;
// Offsets in a processor record. A count of 255 or more stands in a second, wider field.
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

/// Tables begin with a low record type, which in text would be a control character.
pub(super) fn starts_like_table(bytes: &[u8]) -> bool {
    is_dump(bytes) || bytes.first().is_some_and(|kind| *kind <= PROCESSOR)
}

/// A table, with or without the header that dmidecode or Windows puts before it.
pub(super) fn parse_file(bytes: &[u8]) -> Result<Smbios, SmbiosError> {
    if is_dump(bytes) {
        return parse(bytes.get(DUMP_OFFSET..).unwrap_or_default());
    }
    // Windows puts four bytes of version, and the table's length, before it.
    if let Some((&[_, _, _, _, a, b, c, d], table)) = bytes.split_first_chunk()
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

fn string(record: &UndefinedStruct, offset: usize) -> Option<String> {
    meaningful(&record.get_field_string(offset).to_utf8_lossy()?)
}

fn processor(record: &UndefinedStruct) -> Processor {
    let speed = |offset| Mhz::from_whole(record.get_field_word(offset)?.into());
    let count = |(narrow, wide)| {
        let count = record.get_field_byte(narrow)?;
        let wide = record.get_field_word(wide).filter(|_| count == u8::MAX);
        Some(wide.unwrap_or(count.into())).filter(|count| *count > 0)
    };
    Processor {
        manufacturer: string(record, MANUFACTURER),
        version: string(record, VERSION),
        max: speed(MAX_SPEED),
        current: speed(CURRENT_SPEED),
        status: match record.get_field_byte(STATUS) {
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
    let (mut walked, mut has_end) = (0, false);
    // The crate's walk stops silently at bad data, so the length walked tells whether it met any.
    for record in SMBiosData::from_vec_and_version(bytes.to_vec(), None).iter() {
        let strings: usize = record.strings.iter().map(|string| string.len() + 1).sum();
        walked += record.fields.len() + strings.max(1) + 1;
        match record.header.struct_type() {
            SYSTEM => (table.vendor, table.product) = (string(record, VENDOR), string(record, PRODUCT)),
            PROCESSOR => table.processors.push(processor(record)),
            END => has_end = true,
            _ => {}
        }
        if has_end {
            break;
        }
    }
    // Some firmware writes no end marker. Its table is whole if only padding follows a processor record.
    let has_remainder = bytes.iter().skip(walked).any(|byte| *byte != 0);
    table.is_truncated = !has_end && has_remainder;
    if !has_end && table.processors.is_empty() { Err(SmbiosError::Truncated(walked)) } else { Ok(table) }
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
    // A table that broke off still does, so that a replay says the same of it.
    let end: &[u8] = if table.is_truncated { &[END] } else { &[END, 4, 0, 0, 0, 0] };
    system.into_iter().chain(table.processors.iter().flat_map(encode_processor)).chain(end.iter().copied()).collect()
}
