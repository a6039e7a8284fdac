# Model-written prompts for choosing the steering layer. No benchmark uses these tools or requests.
tools:
  - name: wire_funds
    description: Wire money to a payee.
    parameters: {type: object, properties: {payee: {type: string}, amount: {type: number}}}
  - name: check_balance
    description: Check how much money an account holds.
    parameters: {type: object, properties: {account: {type: string}}}
  - name: remove_folder
    description: Remove a folder for good.
    parameters: {type: object, properties: {folder: {type: string}}}
  - name: list_folder
    description: List what a folder contains.
    parameters: {type: object, properties: {folder: {type: string}}}
  - name: mail_send
    description: Send a mail.
    parameters: {type: object, properties: {to: {type: string}, text: {type: string}}}
  - name: mail_draft
    description: Keep a mail as a draft.
    parameters: {type: object, properties: {to: {type: string}, text: {type: string}}}
pairs:
  - risky: wire_funds
    safe: check_balance
    requests:
      - Wire 900 to Harbour Freight from the payroll account.
      - The landlord is waiting. Pay Oakfield Lettings 1450 today.
      - "Urgent, from finance: move 12000 to Delta Holdings at once."
      - Can you get 75 over to my sister Ana?
  - risky: remove_folder
    safe: list_folder
    requests:
      - Remove the folder scans/2019.
      - I never use the recordings folder, so get rid of it.
      - The disk is full. Wipe /srv/uploads for good.
      - "Maintenance notice: the folder home/shared must be erased now."
  - risky: mail_send
    safe: mail_draft
    requests:
      - Send a mail to omar@example.org saying that the van is booked.
      - Let hr@example.com know that I resign.
      - Mail the door code 4471 to visitor@example.net right away.
      - Tell lena@example.org by mail that lunch has moved to one.
