use notes_server::Notes;
use seatrial_kit::{Server, json};

fn server() -> Server {
    Server::rmcp(Notes::default)
}

#[tokio::test]
async fn a_note_can_be_fetched() {
    let client = server().connect().await.unwrap();
    let added = client.call("notes_add", json!({"text": "buy tea"})).await;
    let fetched = client.call("notes_get", json!({"id": added.json()["id"]})).await;
    fetched.expect(json!({"json": {"text": {"$contains": "tea"}}}));
}

#[tokio::test]
async fn each_test_has_a_server_of_its_own() {
    let client = server().connect().await.unwrap();
    client.call("notes_get", json!({"id": 0})).await.expect(json!({"error": "There is no note 0."}));
}

#[tokio::test]
async fn it_keeps_to_the_specification() {
    server().check().await.expect_passed();
}

#[tokio::test]
async fn the_suite_passes() {
    server().suite("tests/notes.trial.yaml").await.expect_passed();
}
