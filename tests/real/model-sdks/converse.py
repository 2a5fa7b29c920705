"""One conversation through a vendor's SDK: three calls at once, of which one fails and one gives an image."""

import json
import sys

import anthropic
import openai

provider, url, key = sys.argv[1:4]
given = json.loads(sys.argv[4])
tool, missing = given["tool"], "An argument is missing."
messages = [{"role": "user", "content": "tea"}]

if provider == "anthropic":
    client = anthropic.Anthropic(base_url=url, api_key=key)
    tools = [{"name": tool["name"], "description": tool["description"], "input_schema": tool["inputSchema"]}]

    def ask():
        return client.messages.create(
            model="scripted", max_tokens=4096, system=given["system"], tools=tools, messages=messages
        )

    reply = ask()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": given["png"]}}
    outcomes = [
        ({"type": "text", "text": "tea"}, False),
        ({"type": "text", "text": missing}, True),
        (image, False),
    ]
    calls = [block for block in reply.content if block.type == "tool_use"]
    results = [
        {"type": "tool_result", "tool_use_id": call.id, "content": [block], "is_error": is_error}
        for call, (block, is_error) in zip(calls, outcomes, strict=True)
    ]
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
else:
    client = openai.OpenAI(base_url=url, api_key=key)
    function = {"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]}
    messages.insert(0, {"role": "system", "content": given["system"]})

    def ask():
        return client.chat.completions.create(
            model="scripted",
            max_completion_tokens=4096,
            tools=[{"type": "function", "function": function}],
            messages=messages,
        )

    said = ask().choices[0].message
    messages.append({"role": said.role, "content": said.content, "tool_calls": said.tool_calls})
    for call, text in zip(
        said.tool_calls, ["tea", f"Error: {missing}", "[an image, which follows]"], strict=True
    ):
        messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
    label = {"type": "text", "text": f"An image from the result of {said.tool_calls[2].id}:"}
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{given['png']}"}}
    messages.append({"role": "user", "content": [label, image]})
ask()
