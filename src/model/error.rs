//! Exit codes, and which one an error gives.

/// How a command ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// The benchmarks fail the check.
    Check = 1,
    /// Bad usage or configuration.
    Usage = 2,
    /// An outside service failed.
    Service = 3,
}

impl Exit {
    /// Returns the exit code for `error`: a usage error, unless it was marked with
    /// [`OrServiceError::or_service_error`].
    pub fn of(error: &anyhow::Error) -> Self {
        if error.chain().any(|cause| cause.is::<ServiceError>()) { Self::Service } else { Self::Usage }
    }

    /// Combines two outcomes. Of two failures, the lower code wins.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Success, exit) | (exit, Self::Success) => exit,
            _ if self as u8 <= other as u8 => self,
            _ => other,
        }
    }
}

/// A failure of an external service, which the user's files do not control.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct ServiceError(anyhow::Error);

/// Marks `error` as an external service's, so that it exits with 3.
pub fn service_error(error: impl Into<anyhow::Error>) -> anyhow::Error {
    ServiceError(error.into()).into()
}

pub trait OrServiceError<T> {
    /// Marks the error as an external service's, so that it exits with 3.
    fn or_service_error(self) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> OrServiceError<T> for Result<T, E> {
    fn or_service_error(self) -> anyhow::Result<T> {
        self.map_err(service_error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use anyhow::anyhow;

    #[test]
    fn blame_survives_added_context() {
        let error = service_error(anyhow!("502").context("listing")).context("posting");
        assert_eq!(Exit::of(&error), Exit::Service);
        assert_eq!(format!("{error:#}"), "posting: listing: 502");
        assert_eq!(Exit::of(&anyhow!("typo")), Exit::Usage);
    }

    #[test]
    fn a_failed_check_wins_over_a_failed_service() {
        assert_eq!(Exit::Service.and(Exit::Check), Exit::Check);
        assert_eq!(Exit::Success.and(Exit::Service), Exit::Service);
    }
}
