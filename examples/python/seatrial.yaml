servers:
  notes:
    command: python server.py
  notes-http:
    command: python server.py {{port}}
    url: http://127.0.0.1:{{port}}/mcp
