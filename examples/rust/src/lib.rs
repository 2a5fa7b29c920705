//! A server that keeps notes. `Notes::default().serve(rmcp::transport::stdio())` runs it.

use std::sync::Mutex;

use rmcp::{
    Json, ServerHandler,
    handler::server::wrapper::Parameters,
    model::{Implementation, ServerCapabilities, ServerConfig},
    schemars::{self, JsonSchema},
    tool, tool_handler, tool_router,
};
use serde::{Deserialize, Serialize};

#[derive(Default)]
pub struct Notes(Mutex<Vec<String>>);

#[derive(Deserialize, Serialize, JsonSchema)]
struct Note {
    /// What the note says.
    text: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Id {
    /// As notes_add gave it.
    id: usize,
}

#[tool_router]
impl Notes {
    /// Keep a note, and get its id.
    #[tool]
    fn notes_add(&self, Parameters(Note { text }): Parameters<Note>) -> Result<Json<Id>, String> {
        let mut notes = self.0.lock().map_err(|error| error.to_string())?;
        notes.push(text);
        Ok(Json(Id { id: notes.len() - 1 }))
    }

    /// Fetch one note by its id.
    #[tool(annotations(read_only_hint = true))]
    fn notes_get(&self, Parameters(Id { id }): Parameters<Id>) -> Result<Json<Note>, String> {
        let text = self.0.lock().map_err(|error| error.to_string())?.get(id).cloned();
        text.map(|text| Json(Note { text })).ok_or(format!("There is no note {id}."))
    }
}

#[tool_handler]
impl ServerHandler for Notes {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("notes", "1.0.0"))
    }
}
