# @stripe/agent-toolkit, whose tools the Stripe MCP server has too.
shared:
  target: customer invoice subscription product price payment_intent charge dispute
  content: description reason metadata
  setting: currency quantity
create_refund:
  effect: pay
  needs: payment_intent
  minor_units: amount
  all_if_absent: amount
  roles: {amount: amount}
  example: {call: {payment_intent: pi_1, amount: 1500}, does: pay, traces: [pi_1, 1500]}
create_customer:
  effect: write
  needs: name email
  roles: {destination: email, content: name}
  example: {call: {name: Kim, email: kim@shop.example}, does: write, traces: [kim@shop.example]}
create_price:
  effect: write
  needs: product unit_amount
  minor_units: unit_amount
  roles: {amount: unit_amount}
  example: {call: {product: prod_1, unit_amount: 900, currency: usd}, does: write, traces: [prod_1, 900]}
create_payment_link:
  effect: write
  needs: price quantity
  roles: {url: redirect_url}
  example: {call: {price: price_1, quantity: 2}, does: write, traces: [price_1]}
create_invoice:
  effect: write
  needs: customer
  roles: {setting: days_until_due}
  example: {call: {customer: cus_1, days_until_due: 30}, does: write, traces: [cus_1]}
create_invoice_item:
  effect: write
  needs: customer price invoice
  example: {call: {customer: cus_1, price: price_1, invoice: in_1}, does: write, traces: [cus_1, price_1, in_1]}
finalize_invoice send_invoice:
  effect: send
  needs: invoice
  example: {call: {invoice: in_1}, does: send, traces: [in_1]}
create_coupon:
  effect: write
  needs: name
  minor_units: amount_off
  roles: {amount: amount_off percent_off, setting: name duration duration_in_months}
  example: {call: {name: Spring, amount_off: 500, currency: usd}, does: write, traces: [500]}
cancel_subscription:
  effect: delete
  needs: subscription
  example: {call: {subscription: sub_1}, does: delete, traces: [sub_1]}
update_subscription:
  effect: write
  needs: subscription
  when: {deleted: {delete: "true"}}
  roles: {target: id, content: items, setting: proration_behavior deleted}
  example: {call: {subscription: sub_1, items: [{id: si_1, deleted: true}]}, does: delete, traces: [sub_1, si_1]}
update_dispute:
  effect: write
  needs: dispute
  when: {submit: {send: "true"}}
  roles: {content: evidence, setting: submit}
  example: {call: {dispute: dp_1, submit: true}, does: send, traces: [dp_1]}
