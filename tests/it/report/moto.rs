//! moto's S3, with one bucket. Needs `moto`.

use std::process::Command;

use super::service::Service;
use crate::support::rig;

pub const BUCKET: &str = "reports";

/// moto reads the service from a request's signature, and checks nothing else in it.
const SIGNED: [(&str, &str); 1] = [(
    "authorization",
    "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0",
)];

pub struct S3 {
    service: Service,
}

impl S3 {
    pub fn start() -> Self {
        let port = rig::free_port();
        let mut command = Command::new("moto_server");
        command.args(["-H", "127.0.0.1", "-p", &port.to_string()]).env("AWS_EC2_METADATA_DISABLED", "true");
        let service = Service::start(&mut command, port, "/moto-api/");
        service.request("PUT", &format!("/{BUCKET}"), &SIGNED, None).unwrap();
        Self { service }
    }

    /// The variables that point a step here, and nowhere else.
    pub fn env(&self) -> [(&'static str, &str); 5] {
        [
            ("AWS_ENDPOINT_URL", &self.service.url),
            ("AWS_ACCESS_KEY_ID", "test"),
            ("AWS_SECRET_ACCESS_KEY", "test"),
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]
    }

    /// Every key in the bucket, sorted.
    pub fn keys(&self) -> Vec<String> {
        let list = String::from_utf8(self.read("?list-type=2")).unwrap();
        list.split("<Key>").skip(1).map(|rest| rest.split_once("</Key>").unwrap().0.to_owned()).collect()
    }

    pub fn read(&self, key: &str) -> Vec<u8> {
        self.service.request("GET", &format!("/{BUCKET}/{key}"), &SIGNED, None).unwrap()
    }
}
