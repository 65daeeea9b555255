//! Chores: work that a command does by itself for a local session, and asks a host's relay to do for a remote one.

use serde::de::DeserializeOwned;

use super::trip::Trip;
use super::{Call, Client, new_key};

use crate::api::wire::Frame;
use crate::base::error::{Code, Error, Result};
use crate::client::remote::Heard;
use crate::client::remote::protocol::{Ask, Chore};
use crate::config::Host;

impl Client {
    pub fn have_done<T: DeserializeOwned>(&self, host: &str, chore: Chore) -> Result<T> {
        let mut trip = Trip::to(self.find_host(host)?);
        let (_, is_repeatable) = chore.who_and_is_repeatable();
        loop {
            let _departure = self.begin_chore(&mut trip, &chore)?;
            match trip.hear(None)? {
                Heard::Frame(Frame::Data(answer)) => return Ok(answer),
                Heard::Frame(Frame::Error(error)) => return Err(error),
                _ if is_repeatable => trip.require_tries_left()?,
                _ => {
                    let broken = format!("the link to {host} broke; what was asked may have happened");
                    return Err(Error::new(Code::Timeout, broken));
                }
            }
        }
    }

    /// Sends the chore. The local hub counts a calling agent as waiting until the returned call is dropped.
    pub(super) fn begin_chore(&self, trip: &mut Trip, chore: &Chore) -> Result<Option<Box<Call>>> {
        trip.open(self, None, false)?;
        let (who, _) = chore.who_and_is_repeatable();
        let (visitor, departure) = self.depart(&trip.host.name, who)?;
        trip.send(new_key()?, visitor, Ask::Chore(chore.clone()))?;
        Ok(departure)
    }

    /// Makes a round trip, and gives the version of the host's relay. The host need not be in the configuration.
    pub fn try_host(&self, host: &Host) -> Result<String> {
        let mut trip = Trip::to(host.clone());
        trip.open(self, None, false)?;
        let Some(link) = &mut trip.link else { return Ok(String::new()) };
        link.try_round_trip(host)?;
        Ok(link.version.clone())
    }
}
