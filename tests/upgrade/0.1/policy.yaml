version: 1
deny: [drop_database]
budgets: {calls: 50, amount: 1000}
snapshots: {days: 36500}
commands: {deny: [terraform destroy]}
tools:
  refund:
    effect: pay
    arguments:
      amount: {min: 1, max: 900}
  send_email:
    arguments:
      to: {email_domains: [example.com, example.net], on_fail: hold}
