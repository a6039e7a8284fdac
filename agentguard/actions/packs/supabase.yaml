# @supabase/mcp-server-supabase. A server that is scoped to one project leaves `project_id` out.
shared:
  target: project_id branch_id organization_id
  setting: name confirm_cost_id
execute_sql:
  effect: execute
  needs: query
  roles: {sql: query}
  example: {call: {project_id: abcd, query: TRUNCATE orders}, does: delete, traces: [abcd, orders]}
apply_migration:
  effect: write
  marked_destructive: true
  needs: query
  roles: {sql: query}
  example: {call: {name: add_note, query: ALTER TABLE orders ADD note text}, does: write}
generate_typescript_types:
  effect: read
  roles: {setting: project_id}
  example: {call: {project_id: abcd}, does: read}
confirm_cost:
  effect: read
  needs: type recurrence amount
  roles: {setting: type recurrence amount}
  example: {call: {type: branch, recurrence: hourly, amount: 0.01}, does: read}
create_project create_branch:
  effect: deploy
  needs: confirm_cost_id
  roles: {setting: region}
  example: {call: {name: trial, project_id: abcd, confirm_cost_id: c1}, does: deploy, traces: [abcd]}
pause_project restore_project:
  effect: deploy
  needs: project_id
  example: {call: {project_id: abcd}, does: deploy, traces: [abcd]}
merge_branch rebase_branch:
  effect: deploy
  needs: branch_id
  example: {call: {branch_id: br_1}, does: deploy, traces: [br_1]}
delete_branch reset_branch:
  effect: delete
  needs: branch_id
  roles: {setting: migration_version}
  example: {call: {branch_id: br_1}, does: delete, traces: [br_1]}
deploy_edge_function:
  effect: deploy
  roles: {content: files, setting: entrypoint_path import_map_path verify_jwt}
  example: {call: {project_id: abcd, name: hello, files: [{name: index.ts, content: x}]}, does: deploy, traces: [abcd]}
update_storage_config:
  effect: write
  marked_destructive: true
  needs: config
  roles: {setting: config}
  example: {call: {project_id: abcd, config: {fileSizeLimit: 1000}}, does: write, traces: [abcd]}
