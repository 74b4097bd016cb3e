//! A real server that lives as long as a test.

use std::{
    fs::{self, File},
    process::{Child, Command, Stdio},
};

use serde_json::Value;

use crate::support::wait_until;

pub struct Service {
    process: Child,
    /// `http://127.0.0.1:PORT`
    pub url: String,
}

impl Service {
    /// Starts `command`, and waits until `path` answers on `port`.
    pub fn start(command: &mut Command, port: u16, path: &str) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let output = || File::options().append(true).open(log.path()).unwrap();
        let process = command.stdin(Stdio::null()).stdout(output()).stderr(output()).spawn().unwrap();
        let mut service = Self { process, url: format!("http://127.0.0.1:{port}") };
        wait_until(&format!("{:?} is ready", command.get_program()), || {
            let ended = service.process.try_wait().unwrap();
            assert!(ended.is_none(), "it ended with {ended:?}:\n{}", fs::read_to_string(log.path()).unwrap());
            service.request("GET", path, &[], None).is_ok()
        });
        service
    }

    /// The body of a successful reply.
    pub fn request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<&Value>,
    ) -> reqwest::Result<Vec<u8>> {
        let client = bench_action::clients::http::builder().no_proxy().build()?;
        let request = client.request(method.parse().unwrap(), format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = if let Some(body) = body { request.json(body) } else { request };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async { Ok(request.send().await?.error_for_status()?.bytes().await?.to_vec()) })
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
