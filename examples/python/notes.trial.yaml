server: notes
isolation: test

tests:
  - name: a note can be fetched
    steps:
      - call: notes_add
        args: {text: buy tea}
        save: {id: $.json.id}
      - call: notes_get
        args: {id: "{{id}}"}
        expect:
          json: {text: buy tea}

  - name: says which note does not exist
    tags: [errors]
    call: notes_get
    args: {id: 7}
    expect:
      error: {$contains: no note 7}
