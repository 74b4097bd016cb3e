//! A network between `ssh` and `sshd` that counts what it carries, and fails on demand.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

#[derive(Default)]
pub struct State {
    /// The bytes towards the far side, and back.
    pub carried: [u64; 2],
    /// What happens once this many have gone in this direction.
    pub fault: Option<(usize, u64, Fault)>,
    pub is_silent: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// That connection is closed, and later ones work.
    Cut,
    /// Nothing gets through any more, and nobody is told.
    Silence,
}

pub const THERE: usize = 0;
pub const BACK: usize = 1;

/// Returns the port that leads to `target`.
pub fn start(target: u16, state: &Arc<Mutex<State>>) -> u16 {
    let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), state.clone());
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Ok(far) = TcpStream::connect(("127.0.0.1", target)) else { return };
            for (direction, from, to) in [(THERE, &near, &far), (BACK, &far, &near)] {
                let (from, to, state) = (from.try_clone().unwrap(), to.try_clone().unwrap(), state.clone());
                to.set_nodelay(true).unwrap();
                thread::spawn(move || carry(direction, from, to, &state));
            }
        }
    });
    port
}

fn carry(direction: usize, mut from: TcpStream, mut to: TcpStream, shared: &Mutex<State>) {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        let mut state = shared.lock().unwrap();
        state.carried[direction] += length as u64;
        let carried = state.carried[direction];
        let fault =
            state.fault.take_if(|(its, after, _)| *its == direction && carried >= *after).map(|(.., fault)| fault);
        state.is_silent |= fault == Some(Fault::Silence);
        if state.is_silent {
            // Left open, so that the other end learns nothing.
            return std::mem::forget((from, to));
        }
        drop(state);
        if length == 0 || fault.is_some() || to.write_all(&buffer[..length]).is_err() {
            return [from, to].iter().for_each(|stream| _ = stream.shutdown(Shutdown::Both));
        }
    }
}
