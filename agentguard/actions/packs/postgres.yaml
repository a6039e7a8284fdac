# postgres-mcp, and @modelcontextprotocol/server-postgres. The SQL itself decides the effect.
shared:
  sql: sql
query execute_sql:
  effect: execute
  needs: sql
  example: {call: {sql: DELETE FROM carts}, does: delete, traces: [carts]}
explain_query:
  effect: read
  needs: sql
  roles: {setting: analyze hypothetical_indexes}
  example: {call: {sql: SELECT * FROM carts, analyze: true}, does: read}
get_object_details:
  effect: read
  needs: schema_name object_name
  roles: {setting: schema_name object_name object_type}
  example: {call: {schema_name: public, object_name: carts}, does: read}
analyze_query_indexes analyze_workload_indexes analyze_db_health:
  effect: read
  roles: {setting: queries max_index_size_mb method health_type}
  example: {call: {method: dta}, does: read}
