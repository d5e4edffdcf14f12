{{template "input.yaml" .}}
# The output cannot send a version, so the last write to arrive wins. The
# document carries its Version for the harness to count those left behind.
pipeline:
  processors:
    - mapping: |
        let user = this.Payload
        let name = $user.Name
        root = {
          "UserId": $user.UserId,
          "CompanyId": $user.CompanyId,
          "Version": $user.Version,
          "LastName": $name.LastName,
          "FirstName": $name.FirstName,
          "MiddleName": $name.MiddleName,
          "NameTranslit": $name.FirstName + " " + $name.MiddleName.or("") + " " + $name.LastName,
          "PhoneDigits": $user.PhoneNumber.trim_prefix("+"),
          "EmailPrefix": $user.Email.split("@").index(0),
          "Type": $user.Type,
          "Status": $user.Status,
          "IsActive": $user.Status == "Active" || $user.Status == "Invited",
          "SchemaVersion": 1,
          "UpdatedAt": $user.UpdatedAt,
          "IndexedAt": now()
        }
output:
  opensearch:
    urls: ["{{.SearchURL}}"]
    index: "{{.Index}}"
    action: index
    id: ${! this.UserId }
    routing: ${! this.CompanyId }
    max_in_flight: {{.InFlight}}
