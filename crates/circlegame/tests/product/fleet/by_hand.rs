//! A session with a real trusted application, whose host is the test.

use circlegame::session::{Connecting, Reply, Session};
use circlegame::{Dictionary, Engine, Error, Identifier, Policy, Sim, UnixTime};
use circlegame_host::Pump;
use circlegame_protocol::message::VERSIONS;
use circlegame_ta::boundary::SessionId;

pub(crate) struct ByHand {
    pub(crate) pump: Pump,
    id: SessionId,
    session: Session,
}

impl ByHand {
    pub(crate) fn new(dictionary: Dictionary, policy: Policy) -> Self {
        let mut pump = Pump::start(&Sim::new(), dictionary, Engine::ROUTED).unwrap();
        let (connecting, hello) = Connecting::new(policy);
        let offer = Pump::offer(pump.attestation(), VERSIONS[0]);
        let (attested, greeting) = connecting.attest(&offer, UnixTime::now(), &[1; 96]).unwrap();
        let (id, welcome) = pump.open(&hello, &greeting).unwrap();
        let session = attested.finish(welcome, UnixTime::now()).unwrap();
        Self { pump, id, session }
    }

    pub(crate) fn ask(&mut self, identifiers: &[Identifier]) -> Result<Reply, Error> {
        let frame = self.session.ask(identifiers, UnixTime::now())?.1;
        let mut reply = self.pump.admit(self.id, &frame).unwrap().next().map(|(_, r)| r.to_vec());
        while reply.is_none() {
            reply = self.pump.advance().unwrap().next().map(|(_, reply)| reply.to_vec());
        }
        self.session.receive(&reply.unwrap(), UnixTime::now())
    }
}
