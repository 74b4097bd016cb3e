//! Puts a benchmark's services and its client where `127.0.0.1` means the same to all. No I/O.

use crate::config::{container::Container, definition::Definition};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Network {
    /// There is no service, so each container is where it asks to be.
    Separate,
    /// The host's, for each container that names none.
    Host,
    /// The action's own container's, which stands for the host's there.
    Own(String),
}

impl Network {
    /// `own` is the id of the container that we are in.
    pub fn of(definition: &Definition, own: Option<&str>) -> Self {
        let names_one = definition.containers().any(|container| {
            container.network.is_some() || container.devices.contains(&crate::config::container::Device::Tpu)
        });
        match own {
            _ if definition.service.is_empty() => Self::Separate,
            // A script that runs in our container can reach no other loopback.
            Some(own) if definition.needs_host() || !names_one => Self::Own(own.to_owned()),
            _ => Self::Host,
        }
    }

    pub fn mode_for(&self, container: &Container) -> Option<String> {
        match self {
            Self::Separate => container.network.clone(),
            Self::Host => Some(container.network.clone().unwrap_or_else(|| "host".to_owned())),
            Self::Own(own) => Some(format!("container:{own}")),
        }
    }
}
