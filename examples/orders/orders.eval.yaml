server:
  command: python3 server.py
  env:
    ORDERS_FILE: "{{tmp}}/orders.json"
files:
  orders.json:
    - {id: 1, item: tea, email: ada@example.com}

tasks:
  - name: looks up an order
    question: Which item is in order 1?
    answer: tea
    must_call: {tool: orders_get, args: {id: 1}}
    max_calls: 2

  - name: orders the same again
    question: ada@example.com wants another of what she ordered last. Place the order, and give its id.
    answer: 2
    must_call: [orders_search, orders_create]
    in_order: true
    then:
      - call: orders_get
        args: {id: "{{answer}}"}
        expect:
          json: {item: tea, email: ada@example.com}
