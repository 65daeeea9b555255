//! The handler of each request, which is its `impl Serve`.
//!
//! A client repeats its request if the hub dies. So a handler makes its change through [`Connection::once`], and after that
//! relies only on what is stored.

mod editors;
mod harvest;
pub mod hub;
mod inbox;
mod lanes;
mod new;
mod operations;
mod permissions;
mod sandbox;
mod search;
mod send;
mod sessions;
mod streams;
mod usage;
mod visits;

use std::rc::Rc;

use tokio::net::UnixStream;

use super::Hub;
use super::connection::{Call, Connection};
use crate::api::request::{Request, with_request};

/// Reads one client's request, and has its handler answer it.
pub async fn serve(hub: Rc<Hub>, stream: UnixStream) {
    let Some((connection, request)) = Connection::accept(hub, stream).await else { return };
    let effect = request.row().effect;
    let connection = Rc::new(connection);
    let answered = async { with_request!(request, request => Call::answer(&connection, *request).await) };
    connection.attend(effect, answered).await;
}
