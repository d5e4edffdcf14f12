{{template "input.yaml" .}}
# Each batch becomes one JSON array, and so one statement.
pipeline:
  processors:
    - mapping: |
        root = {
          "message": this.MessageId,
          "at": @kafka_offset,
          "id": this.Payload.UserId,
          "version": this.Payload.Version,
          "first": this.Payload.Name.FirstName,
          "middle": this.Payload.Name.MiddleName,
          "last": this.Payload.Name.LastName,
          "phone": this.Payload.PhoneNumber
        }
    - archive:
        format: json_array
output:
  sql_raw:
    driver: postgres
    dsn: {{printf "%q" .DSN}}
    query: {{printf "%q" .Statement}}
    args_mapping: root = [content().string()]
    max_in_flight: {{.InFlight}}
    conn_max_idle: {{.InFlight}}
