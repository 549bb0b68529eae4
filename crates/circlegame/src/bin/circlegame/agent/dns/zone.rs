//! A blocklist's zone, as RFC 5782 lays it out.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use circlegame::{Kind, Term};
use hickory_proto::op::{
    Edns, Header, Message, MessageType, Metadata, OpCode, Query, ResponseCode,
};
use hickory_proto::rr::rdata::{NS, SOA, TXT};
use hickory_proto::rr::{DNSClass, Name, RData, Record, RecordType};
use hickory_proto::serialize::binary::BinDecodable;
use tokio::time::timeout;

use super::MAX_QUERY_LEN;
use crate::live_target::LiveTarget;
use crate::query::finding::{Finding, StoredValue};
use crate::query::output::Status;
use crate::terminal::escaped;

/// No resolver may keep an answer, or the server would not see a repeated question.
const TTL: u32 = 0;

const LISTED: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// Resolvers give up after five seconds, and should hear of the failure before that.
const DEADLINE: Duration = Duration::from_secs(4);

pub(super) struct Zone {
    pub(super) name: Name,
    pub(super) target: Arc<LiveTarget>,
}

/// What the labels before the zone's name stand for.
enum Subject {
    Item(String, Option<Kind>),
    /// One of the entries by which clients test a list, and whether it must be listed.
    TestEntry(bool),
    /// The way to other names. NXDOMAIN would tell a resolver that none of those is listed.
    Ancestor,
}

enum Verdict {
    /// With the text of the TXT record.
    Listed(String),
    Clear,
    NoData,
}

impl Zone {
    /// `None` for what is no question at all. Unless it `may_ask`, a good question gets SERVFAIL.
    pub(super) async fn reply(&self, request: &[u8], may_ask: bool) -> Option<Vec<u8>> {
        let Header { metadata, counts } = Header::from_bytes(request).ok()?;
        if metadata.message_type != MessageType::Query {
            return None;
        }
        let mut reply = Message::response(metadata.id, metadata.op_code);
        reply.metadata = Metadata::response_from_request(&metadata);
        // The parser allocates by these counts.
        let is_plain = (counts.queries, counts.answers, counts.authorities) == (1, 0, 0);
        let parsed = (is_plain && counts.additionals <= 1).then(|| Message::from_vec(request));
        reply.metadata.response_code = match parsed {
            _ if metadata.op_code != OpCode::Query => ResponseCode::NotImp,
            Some(Ok(request)) => self.answer(request, &mut reply, may_ask).await,
            _ => ResponseCode::FormErr,
        };
        reply.to_vec().ok()
    }

    async fn answer(&self, request: Message, reply: &mut Message, may_ask: bool) -> ResponseCode {
        let Some(query) = request.queries.into_iter().next() else { return ResponseCode::FormErr };
        reply.add_query(query.clone());
        if let Some(edns) = request.edns {
            reply.edns.insert(Edns::new()).set_max_payload(MAX_QUERY_LEN as u16);
            if edns.version() > 0 {
                return ResponseCode::BADVERS;
            }
        }
        let is_transfer = matches!(query.query_type, RecordType::AXFR | RecordType::IXFR);
        if !self.name.zone_of(&query.name) || query.query_class != DNSClass::IN || is_transfer {
            return ResponseCode::Refused;
        }
        let labels: Vec<_> = query.name.iter().rev().skip(self.name.iter().len()).rev().collect();
        let verdict = match subject(&labels).filter(|_| may_ask) {
            Some(subject) => timeout(DEADLINE, self.judge(subject)).await.ok().flatten(),
            None => None,
        };
        let Some(verdict) = verdict else { return ResponseCode::ServFail };
        reply.metadata.authoritative = true;
        let data = self.data(&query, &verdict);
        match data {
            Some(data) => reply.add_answer(Record::from_rdata(query.name, TTL, data)),
            // It tells a resolver how long to remember the absence.
            None => reply.add_authority(Record::from_rdata(self.name.clone(), TTL, self.soa())),
        };
        if matches!(verdict, Verdict::Clear) {
            ResponseCode::NXDomain
        } else {
            ResponseCode::NoError
        }
    }

    /// `None` if there is no answer.
    async fn judge(&self, subject: Subject) -> Option<Verdict> {
        let (is_listed, value) = match subject {
            Subject::Ancestor => return Some(Verdict::NoData),
            Subject::TestEntry(is_listed) => {
                self.target.ready().await.ok().and(Some((is_listed, None)))?
            }
            Subject::Item(text, kind) => {
                let mut outcomes =
                    self.target.look_up(&[Term::new(&text).kind(kind)]).await.ok()?;
                let finding = Finding::new(&outcomes.pop()?.ok()?);
                (finding.status == Status::Listed, finding.value_of_hit().map(StoredValue::bare))
            }
        };
        // Mail servers repeat the text in their replies and logs.
        let text = value.filter(|text| !text.is_empty()).map_or("listed".into(), escaped);
        Some(if is_listed { Verdict::Listed(text) } else { Verdict::Clear })
    }

    fn data(&self, query: &Query, verdict: &Verdict) -> Option<RData> {
        match (query.query_type, verdict) {
            (RecordType::A | RecordType::ANY, Verdict::Listed(_)) => Some(RData::A(LISTED.into())),
            (RecordType::TXT, Verdict::Listed(text)) => {
                TXT::try_new([text.as_bytes()].into_iter()).ok().map(RData::TXT)
            }
            (RecordType::SOA, _) if query.name == self.name => Some(self.soa()),
            (RecordType::NS, _) if query.name == self.name => {
                Some(RData::NS(NS(self.name.clone())))
            }
            _ => None,
        }
    }

    fn soa(&self) -> RData {
        RData::SOA(SOA::new(self.name.clone(), self.name.clone(), 1, 3600, 600, 86_400, TTL))
    }
}

/// `None` if the labels can be no item.
fn subject(labels: &[&[u8]]) -> Option<Subject> {
    let text = |label| str::from_utf8(label).ok().filter(|label| !label.contains('.'));
    let labels: Vec<_> = labels.iter().map(|label| text(label)).collect::<Option<_>>()?;
    let octets = labels.iter().rev().map(|label| label.parse().ok()).collect::<Option<Vec<u8>>>();
    let nibble = |label: &&str| u8::from_str_radix(label, 16).ok().filter(|_| label.len() == 1);
    let nibbles = labels.iter().rev().map(nibble).collect::<Option<Vec<_>>>();
    let address = match (octets.as_deref(), nibbles.as_deref(), &labels[..]) {
        (Some(&[a, b, c, d]), ..) => IpAddr::from([a, b, c, d]),
        (_, Some(nibbles), _) if nibbles.len() == 32 => {
            let bits = nibbles.iter().fold(0, |bits, nibble| bits << 4 | u128::from(*nibble));
            Ipv6Addr::from_bits(bits).to_canonical()
        }
        (Some([] | [_] | [_, _] | [_, _, _]), ..) => return Some(Subject::Ancestor),
        (_, Some(nibbles), _) if nibbles.len() < 32 => return Some(Subject::Ancestor),
        (.., [label]) => return Some(single_label(label)),
        _ => return Some(Subject::Item(labels.join("."), Some(Kind::DOMAIN))),
    };
    Some(match address {
        IpAddr::V4(v4 @ (LISTED | Ipv4Addr::LOCALHOST)) => Subject::TestEntry(v4 == LISTED),
        _ => Subject::Item(address.to_string(), Some(Kind::IP)),
    })
}

fn single_label(label: &str) -> Subject {
    match label.to_ascii_lowercase().as_str() {
        "test" => Subject::TestEntry(true),
        "invalid" => Subject::TestEntry(false),
        hash if circlegame_core::words::is_hash(hash) => Subject::Item(hash.into(), None),
        _ => Subject::Ancestor,
    }
}
