//! The `ec2` key of a runner.

use std::ops::Deref;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    aws::Region,
    values::{Size, Text, checked_text},
};
use crate::model::{duration::HumanDuration, shorthand::List, text};

/// What EC2's 16 KB of user data leave beside our own script and the runner's credentials.
pub const MAX_STARTUP_BYTES: usize = 6000;
/// EC2 allows 50 on a resource, and we keep the rest for our own.
const MAX_TAGS: usize = 40;

checked_text!(
    /// An EC2 instance type.
    InstanceType, r"[a-z0-9-]+\.[a-z0-9-]+", "is not an instance type; write it like `g5.2xlarge`"
);
checked_text!(
    /// An image's id, or the SSM parameter that holds one.
    Ami, r"ami-[0-9a-z]+|(/|arn:|ssm:|resolve:ssm:)\S+",
    "is not an image; give an id like `ami-0abc`, or an SSM parameter like `/images/gpu` or `ssm:gpu-image`"
);
checked_text!(
    /// A subnet's id.
    Subnet, "subnet-[0-9a-z]+", "is not a subnet's id; write it like `subnet-0abc`"
);
checked_text!(
    /// A security group's id.
    SecurityGroup, "sg-[0-9a-z]+", "is not a security group's id; write it like `sg-0abc`"
);
checked_text!(
    /// An instance's id, or its `Name` tag.
    Parked, r"[^*?\\\s][^*?\\\n]{0,255}", "cannot name one machine; give an id like `i-0abc`, or a `Name` tag without wildcards"
);

impl Ami {
    /// Returns the SSM parameter, unless it is an id.
    pub fn parameter(&self) -> Option<&str> {
        (!self.starts_with("ami-")).then(|| self.trim_start_matches("resolve:").trim_start_matches("ssm:"))
    }
}

impl Parked {
    pub fn is_id(&self) -> bool {
        self.strip_prefix("i-").is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
    }
}

/// New machines (`types` and `ami`), or one that is parked (`instance`).
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Keys")]
#[schemars(with = "Keys")]
pub struct Ec2 {
    pub source: MachineSource,
    keys: Keys,
}

#[derive(Debug, Clone, PartialEq)]
pub enum MachineSource {
    New(Ami),
    Parked(Parked),
}

/// New machines (`types` and `ami`), or one that is parked (`instance`).
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(rename = "Ec2")]
pub struct Keys {
    /// By default, the environment's.
    pub region: Option<Region>,
    /// How long a machine may take to come online. By default, 10 minutes.
    start_timeout: Option<HumanDuration>,
    /// The name or id of a runner group of the organisation. By default, runners belong to the repository.
    pub runner_group: Option<Text>,
    /// The id or `Name` tag of a stopped machine that is a runner already. It is started and stopped, never terminated.
    instance: Option<Parked>,
    /// What shows that a parked machine is ready.
    pub wait_for: WaitFor,
    /// Instance types, in the order in which to try them.
    pub types: List<InstanceType>,
    /// A Linux image with cloud-init: its id, or an SSM parameter such as `/images/gpu`.
    ami: Option<Ami>,
    /// Subnets, in the order in which to try them. By default, EC2 chooses one of the default VPC.
    pub subnets: List<Subnet>,
    /// Tries the spot market first, then on-demand.
    pub spot: bool,
    /// The size of the root volume. By default, the image's.
    pub disk: Option<Size>,
    /// By default, the VPC's default group.
    pub security_groups: List<SecurityGroup>,
    /// Whether it gets a public address. By default, as the subnet says.
    pub public_ip: Option<bool>,
    /// The name or ARN of an instance profile.
    pub instance_profile: Option<String>,
    /// More tags for the machine and its volumes.
    pub tags: IndexMap<String, Text>,
    /// A bash script that runs as root before the runner starts. The machine can read it, so keep secrets out.
    pub startup: Option<Text>,
    /// The user that runs the job. By default, root.
    pub user: Option<String>,
    /// Where the image has a runner, or where to install one. By default the usual places are searched.
    pub runner_dir: Option<String>,
    /// How long a machine waits for its job before it ends itself. By default, 10 minutes.
    idle_timeout: Option<HumanDuration>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WaitFor {
    /// GitHub shows a runner with its labels online.
    #[default]
    Runner,
    /// EC2 shows it running. This needs no token that can list runners.
    Instance,
}

impl Keys {
    pub fn start_timeout(&self) -> HumanDuration {
        self.start_timeout.unwrap_or(HumanDuration::minutes(10))
    }

    pub fn idle_timeout(&self) -> HumanDuration {
        self.idle_timeout.unwrap_or(HumanDuration::minutes(10))
    }

    fn given_for_new_machines(&self) -> Vec<&'static str> {
        let given = [
            ("types", !self.types.is_empty()),
            ("ami", self.ami.is_some()),
            ("subnets", !self.subnets.is_empty()),
            ("spot", self.spot),
            ("disk", self.disk.is_some()),
            ("security-groups", !self.security_groups.is_empty()),
            ("public-ip", self.public_ip.is_some()),
            ("instance-profile", self.instance_profile.is_some()),
            ("tags", !self.tags.is_empty()),
            ("startup", self.startup.is_some()),
            ("user", self.user.is_some()),
            ("runner-dir", self.runner_dir.is_some()),
            ("idle-timeout", self.idle_timeout.is_some()),
        ];
        given.into_iter().filter_map(|(key, is_given)| is_given.then_some(key)).collect()
    }

    fn check_new_machines(&self) -> Result<(), String> {
        let is_reserved = |key: &str| ["aws:", "bench-action:"].iter().any(|own| key.to_lowercase().starts_with(own));
        let fits = |key: &str, value: &str| (1..=127).contains(&key.chars().count()) && value.chars().count() <= 256;
        Err(if self.wait_for == WaitFor::Instance {
            "`wait-for` is for a parked machine; remove it".to_owned()
        } else if let Some(key) = self.tags.keys().find(|key| is_reserved(key)) {
            format!("the tag `{key}` is reserved; choose a name that starts with neither `aws:` nor `bench-action:`")
        } else if let Some((key, _)) = self.tags.iter().find(|(key, value)| !fits(key, value)) {
            format!("the tag `{key:.40}` does not fit; keep its name to 127 characters and its value to 256")
        } else if self.tags.len() > MAX_TAGS {
            format!("there are {} tags; keep at most {MAX_TAGS}", self.tags.len())
        } else if let Some(script) = self.startup.as_ref().filter(|script| script.len() > MAX_STARTUP_BYTES) {
            format!(
                "`startup` has {} bytes, and user data has room for {MAX_STARTUP_BYTES}; move the rest into the image, or have the script download it",
                script.len()
            )
        } else if self.runner_dir.as_ref().is_some_and(|folder| !folder.starts_with('/') || folder == "/") {
            "`runner-dir` is not a folder's absolute path; write it like `/opt/actions-runner`".to_owned()
        } else {
            return Ok(());
        })
    }
}

impl TryFrom<Keys> for Ec2 {
    type Error = String;

    fn try_from(keys: Keys) -> Result<Self, String> {
        let for_new = keys.given_for_new_machines();
        let source = match (&keys.instance, &keys.ami) {
            (Some(instance), _) if for_new.is_empty() => MachineSource::Parked(instance.clone()),
            (Some(_), _) => {
                let unwanted = text::quoted_list(for_new);
                return Err(format!("a parked machine is started as it is; remove either `instance` or {unwanted}"));
            }
            (None, Some(ami)) if !keys.types.is_empty() => {
                keys.check_new_machines().map(|()| MachineSource::New(ami.clone()))?
            }
            (None, _) => {
                return Err("this names no machine; give both `types` and `ami`, or else a parked `instance`".into());
            }
        };
        Ok(Self { source, keys })
    }
}

impl Deref for Ec2 {
    type Target = Keys;

    fn deref(&self) -> &Keys {
        &self.keys
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn settings_that_cannot_work_are_refused_before_anything_is_paid_for() {
        for (more, complaint) in [
            (json!({"types": []}), "give both `types` and `ami`"),
            (json!({"instance": "i-0abc"}), "remove either `instance` or `types`, `ami`"),
            (json!({"tags": {"Bench-Action:run": "1"}}), "is reserved"),
            (json!({"tags": {"team": "x".repeat(257)}}), "does not fit"),
            (json!({"startup": "x".repeat(MAX_STARTUP_BYTES + 1)}), "has room for 6000"),
            (json!({"wait-for": "instance"}), "is for a parked machine"),
            (json!({"runner-dir": "runner"}), "absolute path"),
        ] {
            let mut keys = json!({"types": ["g5.xlarge"], "ami": "ami-0abc"});
            keys.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            let error = serde_json::from_value::<Ec2>(keys).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
    }

    #[test]
    fn a_parameter_has_several_spellings() {
        for (text, parameter) in
            [("ami-0abc", None), ("/a/b", Some("/a/b")), ("ssm:gpu", Some("gpu")), ("resolve:ssm:/a", Some("/a"))]
        {
            assert_eq!(text.parse::<Ami>().unwrap().parameter(), parameter);
        }
    }

    #[test]
    fn a_name_that_could_match_several_machines_is_refused() {
        assert!("gpu-*".parse::<Parked>().is_err());
        assert!(!"i-like-gpus".parse::<Parked>().unwrap().is_id());
    }
}
