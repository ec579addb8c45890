use super::*;

fn mhz(value: impl Into<f64>) -> truehz_probe::units::Mhz {
    truehz_probe::units::Mhz::new(value.into()).unwrap()
}

const TEXT: &str = include_str!("../../../../../tests/fixtures/dmidecode.txt");

fn clean() -> Smbios {
    Smbios::parse(TEXT.as_bytes()).unwrap()
}

#[test]
fn text_gives_each_socket_and_skips_memory_speeds() {
    let table = clean();
    assert_eq!((table.vendor.as_deref(), table.processors.len()), (Some("Example Systems"), 2));
    let running: Vec<_> = table.running().map(|cpu| (cpu.max, cpu.current, cpu.cores, cpu.threads)).collect();
    assert_eq!(running, [(Some(mhz(4000)), Some(mhz(2300)), Some(288), Some(576))]);
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let without = |start: &str| TEXT.lines().filter(|line| !line.starts_with(start)).collect::<Vec<_>>().join("\n");
    let utf16: Vec<u8> = format!("\u{feff}{TEXT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        TEXT.replace('\n', "\r\n"),
        TEXT.replace('\n', "\r"),
        TEXT.replace('\t', "    "),
        TEXT.replace('\t', "").replace(' ', "\u{a0}"),
        TEXT.replace('\n', "\n> "),
        TEXT.replace('\n', "  \n\n"),
        format!("\u{feff}admin@node:~$ sudo dmidecode\n{TEXT}admin@node:~$ "),
        without("Handle"),
    ];
    for bytes in texts.into_iter().map(String::into_bytes).chain([utf16]) {
        assert_eq!(Smbios::parse(&bytes), Ok(clean()), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn the_relevant_lines_alone_are_enough() {
    for text in [
        "Max Speed: 3000 MHz\nCurrent Speed: 2000 MHz\n".repeat(2),
        "17:\tCurrent Speed: 2000 MHz\n".repeat(2),
        "2000 MHz\n".repeat(2),
    ] {
        let speeds: Vec<_> = Smbios::parse(text.as_bytes()).unwrap().processors.iter().map(|cpu| cpu.current).collect();
        assert_eq!(speeds, [Some(mhz(2000)); 2], "{text}");
    }
}

#[test]
fn tables_keep_large_counts_with_any_header() {
    let table = clean().to_table();
    let dump = [&b"_SM3_"[..], &[0; 27], &table].concat();
    let windows = [&[0, 3, 2, 0], &u32::try_from(table.len()).unwrap().to_le_bytes(), &table[..]].concat();
    for bytes in [table, dump, windows] {
        assert_eq!(Smbios::parse(&bytes), Ok(clean()));
    }
}

#[test]
fn a_table_cut_anywhere_says_so_or_ends_on_a_whole_record() {
    let table = clean().to_table();
    let whole = clean();
    for length in 1..table.len() {
        match Smbios::parse(&table[..length]) {
            Ok(part) => {
                assert!(!part.processors.is_empty() && whole.processors.starts_with(&part.processors));
                assert!(part.is_truncated || table[..length].ends_with(b"\0\0"), "{length}");
            }
            Err(error) => assert!(matches!(error, SmbiosError::Truncated(_)), "{length}: {error}"),
        }
    }
}

#[test]
fn other_files_are_named_for_what_they_are() {
    for (bytes, error) in [
        (&b" \n"[..], SmbiosError::Empty),
        (b"processor : 0\ncpu MHz : 2000.000\n", SmbiosError::NotDmidecode),
        (b"Handle 0x0400, DMI type 4, 42 bytes\nProcessor Information\n\tType: Central", SmbiosError::NotDmidecode),
        (b"# dmidecode 3.4\n/dev/mem: Permission denied\n", SmbiosError::RunWithoutRoot),
        (b"# dmidecode 3.4\n# No SMBIOS nor DMI entry point found, sorry.\n", SmbiosError::Absent),
        (b"Max Speed: 4000 MHz\nCurrent Speed: 2.400 MHz", SmbiosError::OddSpeed(2)),
        (b"Current Speed: 24", SmbiosError::OddSpeed(1)),
        (b"\x7fELF\x02\x01\x01\0\0\0\0\0\x03", SmbiosError::NotSmbios),
    ] {
        assert_eq!(Smbios::parse(bytes), Err(error));
    }
}

#[test]
fn a_prefix_makes_no_difference_unless_it_names_several_machines() {
    use crate::host::line_prefix::{PREFIXES, behind};
    for prefix in PREFIXES {
        assert_eq!(Smbios::parse(behind(prefix, TEXT).as_bytes()), Ok(clean()), "{}", prefix(1));
    }
    let both = behind(|_| "node1: ".into(), TEXT) + &behind(|_| "node2: ".into(), TEXT);
    assert!(matches!(Smbios::parse(both.as_bytes()), Err(SmbiosError::SeveralSources(_))));
    let in_json = serde_json::json!({ "stdout": TEXT }).to_string();
    assert_eq!(Smbios::parse(in_json.as_bytes()), Err(SmbiosError::Garbled(1)));
}

#[test]
fn a_first_record_that_looks_like_a_length_is_not_taken_for_the_header_of_windows() {
    // The first record's string indexes are 1 and 2, which read as a length of 513.
    let table = Smbios { vendor: Some("a".into()), product: Some("b".into()), ..clean() };
    let mut bytes = table.to_table();
    bytes.resize(8 + 513, 0);
    assert_eq!(Smbios::parse(&bytes), Ok(table));
}
