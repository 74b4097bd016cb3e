//! Executes a script within its `timeout`, and explains how it failed.

use tokio_util::sync::CancellationToken;

use super::{
    executor::{Executor, Script, ScriptEnd, Usage},
    log::Log,
};
use crate::{
    clients::docker,
    model::{
        duration::HumanDuration,
        failure::{Failure, Outcome},
        verdict::Status,
    },
};

/// Awaits `work`, cancelling `stop` after `timeout`. The work then winds up by itself.
pub async fn with_timeout<T>(timeout: HumanDuration, stop: &CancellationToken, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(done) = tokio::time::timeout(timeout.0, &mut work).await {
        return done;
    }
    stop.cancel();
    work.await
}

pub async fn execute(
    executor: &dyn Executor,
    script: &Script,
    log: &Log,
    timeout: HumanDuration,
    stop: &CancellationToken,
    is_on_host: bool,
) -> Outcome<Usage> {
    if stop.is_cancelled() {
        return Err(Failure::cancelled());
    }
    let own_stop = stop.child_token();
    let end = with_timeout(timeout, &own_stop, executor.execute(script, log, &own_stop)).await;
    let logged = log.finish();
    let failure = match end.and_then(|end| logged.map(|()| end)) {
        Ok(ScriptEnd::Exited(0, usage)) => return Ok(usage),
        _ if stop.is_cancelled() => Failure::cancelled(),
        Ok(ScriptEnd::Exited(code, _)) => {
            Failure::new(Status::Failed, format!("`{}` exited with code {code}{}", script.name, hint(code, is_on_host)))
        }
        Ok(ScriptEnd::Stopped) => Failure::new(
            Status::TimedOut,
            format!("`{}` did not end within {timeout}; raise `timeout` if it needs longer", script.name),
        ),
        Err(error) => error.into(),
    };
    Err(failure.with_tail(log.tail()))
}

/// Explains the exit codes that a shell gives.
fn hint(code: i32, is_on_host: bool) -> &'static str {
    match code {
        127 if is_on_host && docker::in_action_container() => {
            ": a program was not found. The container action cannot see the runner's programs; give the benchmark a `container`, or use the host action (`bench-action/host`)"
        }
        127 => ": a program was not found",
        126 => ": a program could not be executed",
        132 => ": it used an instruction that this processor lacks",
        134 => ": it aborted",
        135 => ": it crashed with a bus error, as when /dev/shm is full",
        137 => ": it was killed, perhaps for want of memory",
        139 => ": it crashed with a segmentation fault",
        143 => ": something other than bench-action told it to end",
        153 => ": it wrote a file larger than `ulimit -f` allows",
        _ => "",
    }
}
