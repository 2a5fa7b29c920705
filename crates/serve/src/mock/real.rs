//! `--passthrough`: the real server, which is started when it is first needed.

use std::sync::Arc;

use seatrial_client::{CallOptions, Error, OpenOptions, Server, Session};
use seatrial_wire::ListKind;
use serde_json::json;
use tokio::sync::Mutex;

use super::{
    call::{Call, PROMPT, RESOURCE, TOOL},
    catalogue::Catalogue,
    tape::Outcome,
};

pub(super) struct Real {
    server: Server,
    session: Mutex<Option<Arc<Session>>>,
}

impl Real {
    pub fn new(server: Server) -> Self {
        Self { server, session: Mutex::default() }
    }

    async fn session(&self) -> Result<Arc<Session>, Error> {
        let mut slot = self.session.lock().await;
        if let Some(session) = slot.as_ref().filter(|session| !session.has_ended()) {
            return Ok(session.clone());
        }
        let session = self.server.open(&OpenOptions::default()).await.map_err(|unopened| unopened.error)?;
        Ok(slot.insert(Arc::new(session)).clone())
    }

    /// For files that list nothing.
    pub async fn describe(&self, catalogue: &mut Catalogue) -> Result<(), Error> {
        let session = self.session().await?;
        let hello = session.hello();
        catalogue.learn_hello(&json!({"serverInfo": hello.server_info, "instructions": hello.instructions, "capabilities": hello.capabilities}));
        for kind in ListKind::ALL.into_iter().filter(|kind| session.offers(*kind)) {
            let keep = |page: &[serde_json::Value], _: &_| {
                for (name, item) in
                    page.iter().filter_map(|item| Some((item[kind.identity()].as_str()?, item.as_object()?)))
                {
                    catalogue.entry(kind, name).definition = item.clone();
                }
            };
            session.each_page(kind, keep).await?;
        }
        Ok(())
    }

    pub async fn ask(&self, call: &Call) -> Result<Outcome, Error> {
        let (session, arguments) = (self.session().await?, call.arguments.clone());
        // So that the recording has the progress, for a client that wants it.
        let options = CallOptions { on_progress: Some(Arc::new(|_| {})), ..CallOptions::default() };
        let reply = match call.method.as_str() {
            TOOL => session.call_tool(&call.name, arguments, &options).await,
            RESOURCE => session.read_resource(&call.name, &options).await,
            PROMPT => session.get_prompt(&call.name, arguments, &options).await,
            method => session.request(method, arguments).await,
        }?;
        Ok(reply.error().cloned().map_or_else(|| Ok(reply.result().clone()), Err))
    }

    pub async fn close(&self) {
        if let Some(session) = self.session.lock().await.take().and_then(Arc::into_inner) {
            session.close().await;
        }
    }
}
