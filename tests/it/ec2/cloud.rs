//! A stand-in for EC2 with what moto lacks: client tokens, states that take time, reads that lag, and faults.

use std::collections::{BTreeMap, HashMap};

use base64::{Engine, prelude::BASE64_STANDARD};

pub type Form = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// Answers with this status and code, and does nothing.
    Refuse(u16, &'static str),
    /// Does what was asked, then drops the connection.
    LoseReply,
}

#[derive(Debug, Clone, Default)]
pub struct Instance {
    pub id: String,
    pub state: &'static str,
    pub tags: BTreeMap<String, String>,
    /// The request that launched it.
    pub launch: Form,
    /// How many more requests about it do not find it.
    pub hidden_for: u32,
    /// How many more times it is listed as `pending` or `stopping`.
    pub slow_for: u32,
}

#[derive(Default)]
pub struct Cloud {
    pub instances: Vec<Instance>,
    pub requests: Vec<Form>,
    /// For how many requests a new machine is not found.
    pub lag: u32,
    /// New machines power off as soon as they are up.
    pub dies_at_boot: bool,
    faults: Vec<(Vec<&'static str>, usize, Fault)>,
    twist: Option<(&'static str, usize, Twist)>,
    tokens: HashMap<(String, Option<String>), usize>,
}

type Twist = fn(&mut Instance);
type Answer = Result<String, (u16, &'static str)>;

impl Instance {
    pub fn user_data(&self) -> String {
        String::from_utf8(BASE64_STANDARD.decode(&self.launch["UserData"]).unwrap()).unwrap()
    }

    fn fits(&self, filter: &str, wanted: &str) -> bool {
        let is_like = |text: &str| wanted.strip_suffix('*').map_or(text == wanted, |start| text.starts_with(start));
        match filter {
            "instance-id" => is_like(&self.id),
            "tag-key" => self.tags.keys().any(|key| is_like(key)),
            _ => self.tags.get(filter.strip_prefix("tag:").unwrap()).is_some_and(|value| is_like(value)),
        }
    }

    fn is_hidden(&mut self) -> bool {
        let is_hidden = self.hidden_for > 0;
        self.hidden_for = self.hidden_for.saturating_sub(1);
        is_hidden
    }

    fn xml(&self) -> String {
        let tag = |(key, value)| format!("<item><key>{key}</key><value>{value}</value></item>");
        format!(
            "<item><instanceId>{}</instanceId><instanceState><name>{}</name></instanceState><instanceType>{}</instanceType>{}<tagSet>{}</tagSet></item>",
            self.id,
            self.state,
            self.launch.get("InstanceType").map_or("g5.xlarge", String::as_str),
            if self.launch.contains_key("InstanceMarketOptions.MarketType") {
                "<instanceLifecycle>spot</instanceLifecycle>"
            } else {
                ""
            },
            self.tags.iter().map(tag).collect::<String>(),
        )
    }
}

/// The pairs in `PREFIX.1.FIRST`, `PREFIX.1.SECOND`, `PREFIX.2.FIRST`…
fn pairs(form: &Form, prefix: &str, first: &str, second: &str) -> Vec<(String, String)> {
    let field = |index: u32, name: &str| form.get(&format!("{prefix}.{index}.{name}")).cloned();
    (1..).map_while(|index| field(index, first).zip(field(index, second))).collect()
}

impl Cloud {
    /// Spoils the next `times` requests that have all of `words` among their values.
    pub fn fail(&mut self, words: &[&'static str], times: usize, fault: Fault) {
        self.faults.push((words.to_vec(), times, fault));
    }

    /// Changes the first machine just after the request that is the `count`th of its kind.
    pub fn after(&mut self, action: &'static str, count: usize, twist: Twist) {
        self.twist = Some((action, count, twist));
    }

    pub fn add(&mut self, state: &'static str, tags: &[(&str, &str)]) -> &mut Instance {
        let tags = tags.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let id = format!("i-{:03x}", 0xa00 + self.instances.len());
        self.instances.push_mut(Instance { id, state, tags, ..Instance::default() })
    }

    pub fn states(&self) -> Vec<&'static str> {
        self.instances.iter().map(|instance| instance.state).collect()
    }

    pub fn sent(&self, action: &str) -> Vec<Form> {
        self.requests.iter().filter(|form| form["Action"] == action).cloned().collect()
    }

    /// The status and body of the reply, unless it is lost.
    pub fn serve(&mut self, form: &Form) -> Option<(u16, String)> {
        self.requests.push(form.clone());
        let has = |word: &&str| form.values().any(|value| value == word);
        let planted = self.faults.iter_mut().find(|(words, times, _)| *times > 0 && words.iter().all(has));
        let answer = match planted.map(|(_, times, fault)| (*times -= 1, *fault).1) {
            Some(Fault::Refuse(status, code)) => Err((status, code)),
            Some(Fault::LoseReply) => return self.answer(form).ok().and(None),
            None => self.answer(form),
        };
        let action = &form["Action"];
        if let Some((after, count, twist)) = self.twist
            && after == action
            && self.sent(action).len() == count
        {
            twist(&mut self.instances[0]);
        }
        Some(match answer {
            Ok(body) => (200, format!("<{action}Response>{body}</{action}Response>")),
            Err((status, code)) => {
                let message = "Planted for arn:aws:sts::123456789012:assumed-role/bench. Encoded authorization failure message: c2VjcmV0";
                (
                    status,
                    format!(
                        "<Response><Errors><Error><Code>{code}</Code><Message>{message}</Message></Error></Errors></Response>"
                    ),
                )
            }
        })
    }

    fn answer(&mut self, form: &Form) -> Answer {
        match form["Action"].as_str() {
            "DescribeImages" => Ok("<imagesSet><item><imageId>ami-0abc</imageId><rootDeviceName>/dev/xvda</rootDeviceName><blockDeviceMapping>\
                <item><deviceName>/dev/xvda</deviceName><ebs/></item><item><deviceName>/dev/sdb</deviceName><ebs><deleteOnTermination>false</deleteOnTermination></ebs></item>\
                </blockDeviceMapping></item></imagesSet>".into()),
            "DescribeInstances" => Ok(self.describe(form)),
            "RunInstances" => self.launch(form),
            "GetConsoleOutput" => Ok(format!("<output>{}</output>", BASE64_STANDARD.encode("booting\r\n::error::no route to host\r\n"))),
            action => self.change(action, form).map(|()| String::new()),
        }
    }

    fn describe(&mut self, form: &Form) -> String {
        let filters = pairs(form, "Filter", "Name", "Value.1");
        let mut listed = String::new();
        for instance in &mut self.instances {
            if !filters.iter().all(|(name, value)| instance.fits(name, value)) || instance.is_hidden() {
                continue;
            }
            match (instance.state, instance.slow_for) {
                (_, 1..) => instance.slow_for -= 1,
                ("pending", _) => instance.state = if self.dies_at_boot { "terminated" } else { "running" },
                ("stopping", _) => instance.state = "stopped",
                _ => {}
            }
            listed += &format!("<item><instancesSet>{}</instancesSet></item>", instance.xml());
        }
        format!("<reservationSet>{listed}</reservationSet>")
    }

    fn launch(&mut self, form: &Form) -> Answer {
        // As in EC2, a token holds within one zone.
        let token = (form["ClientToken"].clone(), form.get("SubnetId").cloned());
        let index = *self.tokens.entry(token).or_insert(self.instances.len());
        if index == self.instances.len() {
            let hidden_for = self.lag;
            let tags = pairs(form, "TagSpecification.1.Tag", "Key", "Value").into_iter().collect();
            let instance = self.add("pending", &[]);
            *instance = Instance { tags, launch: form.clone(), hidden_for, slow_for: 1, ..instance.clone() };
        }
        let instance = &self.instances[index];
        if instance.launch != *form {
            return Err((400, "IdempotentParameterMismatch"));
        }
        if instance.user_data().len() > 16 * 1024 || form["ClientToken"].len() > 64 {
            return Err((400, "InvalidParameterValue"));
        }
        Ok(format!("<instancesSet>{}</instancesSet>", instance.xml()))
    }

    fn change(&mut self, action: &str, form: &Form) -> Result<(), (u16, &'static str)> {
        let id = form.get("InstanceId.1").or(form.get("ResourceId.1")).unwrap();
        let instance = self.instances.iter_mut().find(|instance| instance.id == *id).unwrap();
        if instance.is_hidden() {
            return Err((400, "InvalidInstanceID.NotFound"));
        }
        let tags = pairs(form, "Tag", "Key", "Value");
        match (action, instance.state) {
            ("CreateTags", _) => instance.tags.extend(tags),
            ("DeleteTags", _) => instance.tags.retain(|key, value| !tags.contains(&(key.clone(), value.clone()))),
            ("TerminateInstances", _) => instance.state = "terminated",
            ("StartInstances", "stopped") => (instance.state, instance.slow_for) = ("pending", 2),
            ("StopInstances", "running") => (instance.state, instance.slow_for) = ("stopping", 2),
            ("StartInstances", "pending" | "running") | ("StopInstances", "stopping" | "stopped") => {}
            _ => return Err((400, "IncorrectInstanceState")),
        }
        Ok(())
    }
}
