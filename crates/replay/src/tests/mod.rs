mod client;

use rmcp::transport::StreamableHttpServerConfig;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use self::client::{Client, load, offer_http};

#[tokio::test]
async fn the_first_scene_that_matches_plays() {
    let scene = |when: Value, text: &str| json!({"when": when, "steps": [{"say": text}]});
    let scenes = [
        scene(json!({"turn": 1}), "first"),
        scene(json!({"role": "fix", "round": 2}), "round {{round}} of {{{unit}}} {{other}}"),
        scene(json!({"prompt_contains": "again"}), "nudged"),
        scene(json!({"file_contains": {"{{unit}}.txt": "bug"}}), "buggy"),
        scene(json!({"file_exists": "{{unit}}.txt"}), "there"),
        scene(json!({"role": "fix", "file_missing": "{{unit}}.txt"}), "missing"),
    ];
    let mut client = Client::start(json!({"scenes": scenes}), json!([])).await;
    std::fs::write(client.folder.path().join("a.txt"), "a bug").unwrap();
    std::fs::write(client.folder.path().join("b.txt"), "fine").unwrap();
    for (prompt, meta, said) in [
        ("again", json!({}), "first"),
        ("again", json!({"role": "fix", "round": 2, "unit": "a"}), "round 2 of {a} {{other}}"),
        ("try again", json!({"role": "fix", "round": 1}), "nudged"),
        ("go", json!({"unit": "a"}), "buggy"),
        ("go", json!({"unit": "b"}), "there"),
        ("go", json!({"role": "fix", "unit": "c"}), "missing"),
        ("go", json!({"unit": "c"}), r#"No scene matches turn 7 with {"unit":"c"}"#),
    ] {
        assert_eq!(client.prompt(prompt, meta).await, said);
    }
}

#[tokio::test]
async fn edits_and_commands_wait_for_permission() {
    let mut client = Client::playing(json!([
        {"write": {"path": "src/a.txt", "content": "one\n"}},
        {"append": {"path": "src/a.txt", "content": "two\n"}},
        {"shell": "cat src/a.txt; exit 3"},
        {"unasked": "echo anyway >&2"},
    ]))
    .await;
    client.grants = "reject_once";
    assert_eq!(
        client.prompt("go", json!({})).await,
        "Not allowed: Write src/a.txt\nNot allowed: Write src/a.txt\n\
         Not allowed: cat src/a.txt; exit 3\nanyway\n"
    );
    assert_eq!(client.read("src/a.txt"), None);
    let kinds: Vec<_> = client.asked.iter().map(|call| &call["kind"]).collect();
    assert_eq!(kinds, ["edit", "edit", "execute"]);
    assert_eq!(
        client.asked[0]["locations"][0]["path"],
        json!(client.folder.path().join("src/a.txt"))
    );
    assert_eq!(client.asked[0]["toolCallId"], client.updates[0]["toolCallId"]);

    client.grants = "allow_once";
    for _ in 0..2 {
        assert_eq!(client.prompt("go", json!({})).await, "one\ntwo\n[exit status: 3]\nanyway\n");
    }
}

#[tokio::test]
async fn a_write_that_fails_is_said_and_the_scene_goes_on() {
    let write = json!({"write": {"path": "script.json/a", "content": ""}});
    let said = Client::playing(json!([write, {"say": "on"}])).await.prompt("go", json!({})).await;
    assert!(said.contains("script.json") && said.ends_with("\non"), "{said}");
}

#[tokio::test]
async fn tools_are_called_over_http() {
    let steps = json!([
        {"call": {"tool": "look", "arguments": {"at": "{{task}}"}}},
        {"call": {"tool": "gone"}},
        {"submit": {"summary": "Done"}},
        {"submit_details": {"b": {"text": "own"}, "c": {"text": "unasked"}, "*": {"text": "{{unit}}!"}}},
    ]);
    let mut plain = StreamableHttpServerConfig::default();
    (plain.legacy_session_mode, plain.json_response) = (false, true);
    for config in [StreamableHttpServerConfig::default(), plain] {
        let script = json!({"scenes": [{"steps": steps}]});
        let mut client = Client::start(script, offer_http(config).await).await;
        assert_eq!(client.capabilities["mcpCapabilities"]["http"], true);
        assert_eq!(
            client.prompt("go", json!({"task": "orders", "unit": null, "units": ["a", "b"]})).await,
            r#"look {"at":"orders"}
No such tool
submit_result {"summary":"Done"}
submit_result {"details":[{"text":"a!","id":"a"},{"text":"own","id":"b"}]}
"#
        );
    }
}

#[tokio::test]
async fn tools_are_called_over_stdio() {
    let server = r#"
        answer() { read -r line; echo "$line" >> requests; echo "{\"id\":$1,\"result\":$2}"; }
        answer 0 '{}'
        read -r initialized
        echo '{"method":"notifications/message"}'
        answer 1 '{"tools":[{"name":"submit_review"}]}'
        answer 2 "{\"content\":[{\"type\":\"text\",\"text\":\"$ANSWER\"}]}""#;
    let env = json!([{"name": "ANSWER", "value": "Accepted"}]);
    let servers =
        json!([{"name": "maverick", "command": "sh", "args": ["-c", server], "env": env}]);
    let script =
        json!({"transport": "stdio", "scenes": [{"steps": [{"submit": {"approved": true}}]}]});
    let mut client = Client::start(script, servers).await;
    assert_eq!(client.capabilities["mcpCapabilities"]["http"], false);
    assert_eq!(client.prompt("go", json!({})).await, "Accepted\n");
    let call = r#""params":{"name":"submit_review","arguments":{"approved":true}}"#;
    assert!(client.read("requests").unwrap().contains(call));

    client.begin("the server has ended", json!({})).await;
    let error = client.reply().await["error"]["data"].to_string();
    assert!(error.contains("Cannot reach the MCP server `maverick`"), "{error}");
}

#[tokio::test]
async fn a_meeting_shows_the_prompt_and_takes_more_steps() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let mut client =
        Client::playing(json!([{"meet": address}, {"pause": 1}, {"say": "last"}])).await;
    for (answer, said) in
        [("[{\"say\": \"{{bead}} \"}]\n", "b-1 last"), ("go\n", "last"), ("", "last")]
    {
        let wanted = json!({
            "meta": {"bead": "b-1"}, "prompt": "Work", "cwd": client.folder.path(), "pid": std::process::id(),
        });
        let host = async {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut line = String::new();
            stream.read_line(&mut line).await.unwrap();
            assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), wanted);
            stream.write_all(answer.as_bytes()).await.unwrap();
        };
        assert_eq!(tokio::join!(client.prompt("Work", json!({"bead": "b-1"})), host).0, said);
    }
}

#[tokio::test]
async fn cancelling_ends_any_wait_and_the_session_goes_on() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let meet = json!({"meet": listener.local_addr().unwrap()});
    for wait in [json!("hang"), json!({"pause": 3_600_000}), meet] {
        let waits =
            json!({"when": {"turn": 1}, "steps": [{"say": "waiting"}, wait, {"say": "late"}]});
        let script = json!({"scenes": [waits, {"steps": [{"say": "next"}]}]});
        let mut client = Client::start(script, json!([])).await;
        client.begin("go", json!({})).await;
        client.next().await;
        client.cancel().await;
        assert_eq!(client.reply().await["result"]["stopReason"], "cancelled");
        assert_eq!(client.said(), "waiting");
        assert_eq!(client.prompt("go", json!({})).await, "next");
    }
}

#[tokio::test]
async fn tokens_count_by_turn_and_cost_by_session() {
    let usage =
        json!({"input_tokens": 10, "cached_input_tokens": 5, "output_tokens": 1, "cost_usd": 0.25});
    let mut client =
        Client::playing(json!([{"usage": usage}, {"usage": {"output_tokens": 2}}])).await;
    for cost in [0.25, 0.5] {
        client.begin("go", json!({})).await;
        assert_eq!(
            client.reply().await["result"]["usage"],
            json!({"totalTokens": 18, "inputTokens": 10, "outputTokens": 3, "cachedReadTokens": 5})
        );
        assert_eq!(
            client.updates.last().unwrap()["cost"],
            json!({"amount": cost, "currency": "USD"})
        );
    }
}

#[tokio::test]
async fn an_agent_fails_dies_or_is_hung_up_on() {
    let error = json!({"code": -32000, "message": "Log in", "data": {"errorKind": "auth"}});
    let mut client = Client::playing(json!([{"fail": error}])).await;
    client.begin("go", json!({})).await;
    assert_eq!(client.reply().await["error"], error);

    let mut client = Client::playing(json!([{"say": "bye"}, {"exit": 9}])).await;
    client.begin("go", json!({})).await;
    assert_eq!((client.reply().await, client.said().as_str()), (Value::Null, "bye"));
    assert_eq!(client.end().await, Some(9));

    let mut client = Client::playing(json!([{"say": "waiting"}, "hang"])).await;
    client.begin("go", json!({})).await;
    client.next().await;
    assert_eq!(client.end().await, None);
}

#[tokio::test]
async fn another_process_loads_a_session_if_the_script_allows() {
    for allowed in [true, false] {
        let script = json!({"load_session": allowed, "scenes": [{"steps": [{"say": "back"}]}]});
        let mut client = Client::start(script, json!([])).await;
        assert_eq!(client.capabilities["loadSession"], allowed);
        client.session = "earlier".into();
        let params = json!({"sessionId": "earlier", "cwd": client.folder.path(), "mcpServers": []});
        assert_eq!(client.request("session/load", params).await.get("result").is_some(), allowed);
        client.begin("go", json!({})).await;
        assert_eq!(client.reply().await.get("result").is_some(), allowed);
    }
}

#[tokio::test]
async fn an_unknown_method_is_answered() {
    let mut client = Client::playing(json!([])).await;
    let params = json!({"sessionId": client.session, "modeId": "plan"});
    assert_eq!(client.request("session/set_mode", params).await["error"]["code"], -32601);
}

#[test]
fn a_mistake_in_any_scene_is_named_at_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let script = json!({"scenes": [{"steps": []}, {"steps": [{"shout": "x"}]}]});
    let error = load(folder.path(), &script).err().unwrap().to_string();
    assert!(error.contains("script.json`, scene 2: unknown variant `shout`"), "{error}");
}
