//! A real SMTP server that insists on TLS and a login. Needs `mailpit`.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::service::Service;
use crate::support::{Exits, rig};

pub const USERNAME: &str = "bench@example.test";
pub const PASSWORD: &str = "correct-horse-battery";

pub struct Mailpit {
    service: Service,
    port: u16,
    folder: TempDir,
}

impl Mailpit {
    pub fn with_starttls() -> Self {
        Self::start("--smtp-require-starttls")
    }

    /// It takes `tls: implicit`, since its port is not 465.
    pub fn with_implicit_tls() -> Self {
        Self::start("--smtp-require-tls")
    }

    fn start(tls: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost \
            -keyout key.pem -out cert.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
        Command::new("openssl").current_dir(&folder).args(certificate.split_whitespace()).exits(0);
        let (port, web) = (rig::free_port(), rig::free_port());
        let flags = format!(
            "-s 127.0.0.1:{port} -l 127.0.0.1:{web} -d mail.db --smtp-tls-cert cert.pem --smtp-tls-key key.pem {tls} \
             --smtp-disable-rdns --disable-version-check"
        );
        let mut command = Command::new("mailpit");
        command
            .current_dir(&folder)
            .args(flags.split_whitespace())
            .env("MP_SMTP_AUTH", format!("{USERNAME}:{PASSWORD}"));
        let service = Service::start(&mut command, web, "/readyz");
        crate::support::wait_until("Mailpit takes mail", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { service, port, folder }
    }

    /// The variables with which a step trusts this server and logs in.
    pub fn env(&self) -> [(&'static str, String); 5] {
        [
            ("SMTP_HOST", "127.0.0.1".into()),
            ("SMTP_PORT", self.port.to_string()),
            ("SMTP_USERNAME", USERNAME.into()),
            ("SMTP_PASSWORD", PASSWORD.into()),
            ("SSL_CERT_FILE", self.folder.path().join("cert.pem").display().to_string()),
        ]
    }

    /// Oldest first, each with `Subject`, `From`, `To`, `Text`, `HTML` and `Attachments`.
    pub fn messages(&self) -> Vec<Value> {
        let json = |path: &str| serde_json::from_slice::<Value>(&self.get(path)).unwrap();
        let whole = |summary: &Value| json(&format!("message/{}", summary["ID"].as_str().unwrap()));
        json("messages")["messages"].as_array().unwrap().iter().rev().map(whole).collect()
    }

    /// The names and text of a message's attachments.
    pub fn attachments(&self, message: &Value) -> Vec<(String, String)> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let read = |part: &Value| {
            let contents = self.get(&format!("message/{}/part/{}", text(&message["ID"]), text(&part["PartID"])));
            (text(&part["FileName"]), String::from_utf8_lossy(&contents).into_owned())
        };
        message["Attachments"].as_array().unwrap().iter().map(read).collect()
    }

    fn get(&self, path: &str) -> Vec<u8> {
        self.service.request("GET", &format!("/api/v1/{path}"), &[], None).unwrap()
    }
}
