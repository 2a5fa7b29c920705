servers:
  notes:
    command: node dist/server.js
  notes-http:
    command: node dist/server.js {{port}}
    url: http://127.0.0.1:{{port}}/mcp
