# For .gitlab-ci.yml. Set SEATRIAL_REPOSITORY to where you get seatrial from, and SEATRIAL_COMMIT to a commit of it.
stages: [tools, test, report]

default:
  image: python:3.13-bookworm

seatrial:
  stage: tools
  image: rust:1.95-bookworm
  cache:
    key: seatrial-$SEATRIAL_COMMIT
    paths: [.seatrial]
  script:
    - cargo install --locked --git "$SEATRIAL_REPOSITORY" --rev "$SEATRIAL_COMMIT" --root .seatrial seatrial
  artifacts:
    paths: [.seatrial/bin]

check:
  stage: test
  script:
    - pip install -r requirements.txt
    - .seatrial/bin/seatrial check --report junit=check.xml
  artifacts:
    when: always
    reports:
      junit: check.xml

shards:
  stage: test
  parallel: 3
  script:
    - pip install -r requirements.txt
    - .seatrial/bin/seatrial test --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --report "json=shard-$CI_NODE_INDEX.json"
  artifacts:
    when: always
    paths: [shard-*.json]

merged:
  stage: report
  when: always
  script:
    - .seatrial/bin/seatrial merge shard-*.json --min-coverage 80 --report junit=tests.xml --report html=report.html
  artifacts:
    when: always
    paths: [report.html]
    reports:
      junit: tests.xml
