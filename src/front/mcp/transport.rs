//! Stdio, with one addition: mail is marked read only after the response that holds it has been written.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use rmcp::RoleServer;
use rmcp::model::{JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Stdin, Stdout};

use crate::base::threads::lock;
use crate::client::Call;

/// The calls to the hub that hold mail, each under the MCP request whose response has yet to be written.
#[derive(Clone, Default)]
pub struct Unconfirmed {
    calls: Arc<Mutex<HashMap<RequestId, Call>>>,
    /// Held from before a response is written until its mail is marked.
    writing: Arc<tokio::sync::Mutex<()>>,
}

impl Unconfirmed {
    pub fn calls(&self) -> MutexGuard<'_, HashMap<RequestId, Call>> {
        lock(&self.calls)
    }

    /// Waits until no response is being written. The agent's next call can arrive before the mail in the last response
    /// is marked read, and must not be given that mail again.
    pub async fn settled(&self) {
        drop(self.writing.lock().await);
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
        let call = match &message {
            JsonRpcMessage::Response(response) => self.unconfirmed.calls().remove(&response.id),
            _ => None,
        };
        let written = self.stdio.send(message);
        let writing = self.unconfirmed.writing.clone();
        async move {
            let _writing = writing.lock().await;
            written.await?;
            if let Some(mut call) = call {
                // If this fails, the mail is simply given again.
                let _ = call.confirm();
            }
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
