name: nap
trigger: nap
steps:
  - {id: sleep, use: wait, with: {for: "${event.seconds}"}}
  - {id: note, use: tests.upgrades.deployment.step}
