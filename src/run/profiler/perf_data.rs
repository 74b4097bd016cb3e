//! Mends a `perf.data` so that perf can unwind its stacks.
//!
//! perf keeps a process's memory maps across an `exec`, and takes the lowest map of a library for where it is loaded.
//! In every other program that a shell starts, that is the shell's libc, and each stack that is in libc loses its
//! callers. So each record of an `exec` is made one of a new process without maps, which has the same flag and fits.
//! The layouts are in Linux's `perf_event.h` and `perf.data-file-format.txt`.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::Path,
};

const MAGIC: &[u8] = b"PERFILE2";
/// Where the header has the offset and the size of the records.
const DATA_SECTION: usize = 40;

const RECORD_HEADER_BYTES: u16 = 8;
const RECORD_COMM: u32 = 3;
const RECORD_FORK: u32 = 7;
/// `PERF_RECORD_MISC_COMM_EXEC`, and also `PERF_RECORD_MISC_FORK_EXEC`.
const MISC_EXEC: u16 = 1 << 13;
/// The parent of each new process. It is never among those that were recorded.
const INIT: [u8; 4] = 1_u32.to_le_bytes();

pub fn forget_maps_at_exec(path: &Path) -> io::Result<()> {
    let file = File::options().read(true).write(true).open(path)?;
    let mut input = BufReader::new(&file);
    if !read::<DATA_SECTION>(&mut input)?.starts_with(MAGIC) {
        return Ok(());
    }
    let mut offset = u64::from_le_bytes(read(&mut input)?);
    let end = offset.saturating_add(u64::from_le_bytes(read(&mut input)?));
    input.seek(SeekFrom::Start(offset))?;
    while offset < end {
        let kind = u32::from_le_bytes(read(&mut input)?);
        let misc = u16::from_le_bytes(read(&mut input)?);
        let size = u16::from_le_bytes(read(&mut input)?).max(RECORD_HEADER_BYTES);
        if kind == RECORD_COMM && misc & MISC_EXEC != 0 {
            let (body, mut ids) = (offset + u64::from(RECORD_HEADER_BYTES), [0; 8]);
            file.read_exact_at(&mut ids, body)?;
            let (process, thread) = ids.split_at(4);
            file.write_all_at(&RECORD_FORK.to_le_bytes(), offset)?;
            file.write_all_at(&[process, &INIT, thread, &INIT].concat(), body)?;
        }
        input.seek_relative((size - RECORD_HEADER_BYTES).into())?;
        offset += u64::from(size);
    }
    Ok(())
}

fn read<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}
