tools:
  notes_add:
    json: {id: 42}
