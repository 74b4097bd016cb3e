//! Frames over a pair of pipes, with a heartbeat: each end learns within seconds that the other is gone, even if
//! packets are dropped in silence.

use std::{
    io::{self, Read, Write},
    sync::{
        Arc, Mutex, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TrySendError},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use serde::{Serialize, de::DeserializeOwned};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);

/// With the time that a job takes to wind down, this stays well within a minute.
const MAX_SILENCE: Duration = Duration::from_secs(25);

const PIECE_BYTES: usize = 32 << 10;
const MAX_QUEUED_FRAMES: usize = 64;

const HEARTBEAT: u8 = 0;
const DATA: u8 = 1;

/// Carries streams, each in pieces and ended by an empty one. A message is a stream of JSON.
pub struct Wire {
    incoming: Receiver<Vec<u8>>,
    outgoing: SyncSender<Vec<u8>>,
    last_heard: Arc<Mutex<Instant>>,
}

#[derive(Debug, thiserror::Error)]
pub enum Lost {
    #[error("the connection was closed")]
    Closed,
    #[error("the connection went silent")]
    Silent,
}

impl Wire {
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        let ((received, incoming), (outgoing, to_send)) =
            (mpsc::sync_channel(MAX_QUEUED_FRAMES), mpsc::sync_channel(MAX_QUEUED_FRAMES));
        let last_heard = Arc::new(Mutex::new(Instant::now()));
        let heard = last_heard.clone();
        thread::spawn(move || read_frames(input, &received, &heard));
        thread::spawn(move || write_frames(output, &to_send));
        Self { incoming, outgoing, last_heard }
    }

    pub fn send(&self, message: &impl Serialize) -> Result<()> {
        self.send_stream(&serde_json::to_vec(message)?[..])
    }

    pub fn send_stream(&self, mut source: impl Read) -> Result<()> {
        loop {
            let mut piece = Vec::with_capacity(PIECE_BYTES);
            let is_last = source.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut piece)? == 0;
            while let Err(refusal) = self.outgoing.try_send(std::mem::take(&mut piece)) {
                let TrySendError::Full(refused) = refusal else { bail!(Lost::Closed) };
                self.check_heartbeat()?;
                piece = refused;
                thread::sleep(Duration::from_millis(1));
            }
            if is_last {
                return Ok(());
            }
        }
    }

    pub fn receive<T: DeserializeOwned>(&self) -> Result<T> {
        loop {
            if let Some(message) = self.poll(Duration::from_secs(1))? {
                return Ok(message);
            }
        }
    }

    /// Returns the next message, if one begins within `patience`.
    pub fn poll<T: DeserializeOwned>(&self, patience: Duration) -> Result<Option<T>> {
        let Some(mut json) = self.piece(patience)? else { return Ok(None) };
        self.receive_stream(&mut json)?;
        Ok(Some(serde_json::from_slice(&json)?))
    }

    /// Reads a stream to its end even if `sink` fails, so that the next message is found.
    pub fn receive_stream(&self, sink: &mut impl Write) -> Result<()> {
        let mut written = Ok(());
        loop {
            match self.piece(Duration::from_secs(1))? {
                Some(piece) if piece.is_empty() => return Ok(written?),
                Some(piece) => written = written.and_then(|()| sink.write_all(&piece)),
                None => {}
            }
        }
    }

    fn piece(&self, patience: Duration) -> Result<Option<Vec<u8>>, Lost> {
        match self.incoming.recv_timeout(patience) {
            Ok(piece) => Ok(Some(piece)),
            Err(RecvTimeoutError::Timeout) => self.check_heartbeat().map(|()| None),
            Err(RecvTimeoutError::Disconnected) => Err(Lost::Closed),
        }
    }

    fn check_heartbeat(&self) -> Result<(), Lost> {
        let silence = self.last_heard.lock().unwrap_or_else(PoisonError::into_inner).elapsed();
        if silence > MAX_SILENCE { Err(Lost::Silent) } else { Ok(()) }
    }
}

fn read_frames(mut input: impl Read, received: &SyncSender<Vec<u8>>, heard: &Mutex<Instant>) -> Option<()> {
    loop {
        let mut header = [0; 3];
        input.read_exact(&mut header).ok()?;
        let mut piece = vec![0; u16::from_be_bytes([header[1], header[2]]).into()];
        input.read_exact(&mut piece).ok()?;
        match header[0] {
            HEARTBEAT => {}
            DATA => received.send(piece).ok()?,
            _ => return None,
        }
        *heard.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }
}

fn write_frames(mut output: impl Write, to_send: &Receiver<Vec<u8>>) -> io::Result<()> {
    loop {
        let (kind, piece) = match to_send.recv_timeout(HEARTBEAT_INTERVAL) {
            Ok(piece) => (DATA, piece),
            Err(RecvTimeoutError::Timeout) => (HEARTBEAT, Vec::new()),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        output.write_all(&[&[kind][..], &(piece.len() as u16).to_be_bytes(), &piece].concat())?;
        output.flush()?;
    }
}
