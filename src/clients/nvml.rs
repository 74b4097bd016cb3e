//! NVIDIA's management library, loaded if the machine has one. What a device does not tell is `None`.

use std::sync::LazyLock;

use nvml_wrapper::{Device, Nvml, bitmasks::device::ThrottleReasons, enum_wrappers::device::Clock};

/// Reaching the power cap is normal under load. It is throttling once the clock is below this share of its default,
/// as nvbench has it.
const MIN_CLOCK_SHARE: f64 = 0.75;

const SLOWDOWNS: [(ThrottleReasons, &str); 4] = [
    (ThrottleReasons::HW_THERMAL_SLOWDOWN, "heat"),
    (ThrottleReasons::SW_THERMAL_SLOWDOWN, "heat"),
    (ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN, "the power supply"),
    (ThrottleReasons::HW_SLOWDOWN, "a hardware slowdown"),
];

static LIBRARY: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());

/// A GPU, by its index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gpu(pub u32);

impl Gpu {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..LIBRARY.as_ref().and_then(|library| library.device_count().ok()).unwrap_or(0)).map(Self)
    }

    fn device(self) -> Option<Device<'static>> {
        LIBRARY.as_ref()?.device_by_index(self.0).ok()
    }

    /// Whether `id` is its index, or the start of its UUID.
    pub fn is_called(self, id: &str) -> bool {
        let uuid = || self.device()?.uuid().ok();
        id == self.0.to_string() || id.starts_with("GPU-") && uuid().is_some_and(|uuid| uuid.starts_with(id))
    }

    /// Since the driver was loaded. There is such a counter from Volta on.
    pub fn joules(self) -> Option<f64> {
        Some(self.device()?.total_energy_consumption().ok()? as f64 / 1000.0)
    }

    pub fn used_bytes(self) -> Option<u64> {
        Some(self.device()?.memory_info().ok()?.used)
    }

    /// The ids of the processes that compute on it, as the host knows them.
    pub fn processes(self) -> Vec<u32> {
        let running = self.device().and_then(|device| device.running_compute_processes().ok());
        running.into_iter().flatten().map(|process| process.pid).collect()
    }

    /// Returns what is slowing it down.
    pub fn throttled_by(self) -> Option<&'static str> {
        let device = self.device()?;
        let reasons = device.current_throttle_reasons().ok()?;
        let is_clock_low = || {
            let usual =
                device.default_applications_clock(Clock::SM).or_else(|_| device.max_clock_info(Clock::SM)).ok()?;
            Some(f64::from(device.clock_info(Clock::SM).ok()?) < MIN_CLOCK_SHARE * f64::from(usual))
        };
        let is_capped = reasons.contains(ThrottleReasons::SW_POWER_CAP) && is_clock_low() == Some(true);
        let slowdown = SLOWDOWNS.into_iter().find(|(reason, _)| reasons.contains(*reason)).map(|(_, cause)| cause);
        slowdown.or(is_capped.then_some("the power cap"))
    }
}
