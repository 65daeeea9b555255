//! Stdio, with one addition: mail is marked read only after the response that holds it has been written.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use rmcp::RoleServer;
use rmcp::model::{JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Stdin, Stdout};

use crate::client::Call;

#[derive(Clone, Default)]
pub struct Unconfirmed(Arc<Mutex<HashMap<RequestId, Call>>>);

impl Unconfirmed {
    pub fn add(&self, request: RequestId, call: Call) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(request, call);
    }

    fn take(&self, request: &RequestId) -> Option<Call> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).remove(request)
    }
}

pub struct Confirming {
    stdio: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    unconfirmed: Unconfirmed,
}

impl Confirming {
    pub fn stdio(unconfirmed: Unconfirmed) -> Self {
        Self { stdio: AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout()), unconfirmed }
    }
}

impl Transport<RoleServer> for Confirming {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleServer>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let call =
            if let JsonRpcMessage::Response(response) = &message { self.unconfirmed.take(&response.id) } else { None };
        let written = self.stdio.send(message);
        async move {
            written.await?;
            // This holds the server up, so that the agent's next call cannot overtake it. If it fails, the mail is
            // simply given again.
            let _ = call.map(|mut call| call.confirm());
            Ok(())
        }
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<RoleServer>>> + Send {
        self.stdio.receive()
    }

    fn close(&mut self) -> impl Future<Output = io::Result<()>> + Send {
        self.stdio.close()
    }
}
