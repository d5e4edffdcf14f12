// An identity service in small. It prints its transactions as SQL: each changes a user and adds
// the event to the outbox. The argument picks System.Text.Json's options, "default" or "web".
// The users are made up, and the same on every run.
using System.Text;
using System.Text.Json;

Console.OutputEncoding = new UTF8Encoding(false);
var options = args[0] == "web" ? JsonSerializerOptions.Web : JsonSerializerOptions.Default;
var random = new Random(1);
var clock = new DateTime(2026, 3, 4, 10, 0, 0, DateTimeKind.Utc);
Guid[] companies = [NewId(), NewId()];
PersonName[] names =
[
    new("Юлия", "Сергеевна", "Щукина"), new("Пётр", null, "Бек-Назаров"), new("Анна", "Ильинична", "Д'Арк"), new("Олег", "Иванович", "Ким"),
    new("Maria", null, "O'Neil"), new("Игорь", "Олегович", "Белов"), new("Вера", "Львовна", "Ёлкина"), new("Тимур", null, "Алиев"),
];

var users = names.Select((name, i) => Save(new UserUpsertedKafkaEvent(
    NewId(), 0, name, new PhoneNumber($"+7926555010{i}"), i % 3 == 0 ? null : $"user{i}@example.com",
    i < 6 ? UserType.Agent : UserType.Investor, UserStatus.Invited, i < 6 ? companies[i % 2] : null, clock))).ToArray();

for (var i = 1; i < users.Length; i++)
    users[i] = Save(users[i] with { Status = UserStatus.Active });
Save(users[0] with { Name = new("Юлия", null, "Карпова") });
Save(users[1] with { CompanyId = companies[0], PhoneNumber = users[2].PhoneNumber });
Save(users[2] with { PhoneNumber = users[1].PhoneNumber });
Save(users[3] with { CompanyId = null, Type = UserType.Investor });
Save(users[4] with { Status = UserStatus.Blocked });
Console.WriteLine(Outbox(users[4].UserId, new UserBlockedKafkaEvent(users[4].UserId, "left the company")));
Save(users[6] with { CompanyId = companies[1], Type = UserType.Agent, Status = UserStatus.Archived });
Console.WriteLine($"""begin; delete from identity."Users" where "Id" = {Sql(users[5].UserId)}; {Outbox(users[5].UserId, null)} commit;""");

UserUpsertedKafkaEvent Save(UserUpsertedKafkaEvent before)
{
    var u = before with { Version = before.Version + 1, UpdatedAt = clock = clock.AddTicks(12_345_670) };
    object?[] row =
    [
        u.UserId, u.CompanyId, u.Name.FirstName, u.Name.MiddleName, u.Name.LastName, u.PhoneNumber.Value, u.Email,
        (int)u.Type, (int)u.Status, u.Version, u.UpdatedAt.ToString("O"),
    ];
    Console.WriteLine($"""begin; delete from identity."Users" where "Id" = {Sql(u.UserId)}; """ +
        $"""insert into identity."Users" values ({string.Join(", ", row.Select(Sql))}); {Outbox(u.UserId, u)} commit;""");
    return u;
}

// An event with no payload becomes Kafka's null value, which erases the user.
string Outbox(Guid user, object? e) =>
    $"insert into identity.outbox values ({Sql(NewId())}, 'user', {Sql(user)}, {Sql(e?.GetType().Name ?? "UserErased")}, " +
    $"{Sql(e is null ? null : JsonSerializer.Serialize(e, e.GetType(), options))});";

string Sql(object? value) => value is null ? "null" : $"'{value.ToString()!.Replace("'", "''")}'";

Guid NewId()
{
    Span<byte> bytes = stackalloc byte[16];
    random.NextBytes(bytes);
    return new Guid(bytes);
}

enum UserType { Investor, Agent }

enum UserStatus { Invited, Active, Blocked, Archived }

record PersonName(string FirstName, string? MiddleName, string LastName);

record PhoneNumber(string Value);

record UserUpsertedKafkaEvent(
    Guid UserId, long Version, PersonName Name, PhoneNumber PhoneNumber, string? Email,
    UserType Type, UserStatus Status, Guid? CompanyId, DateTime UpdatedAt);

record UserBlockedKafkaEvent(Guid UserId, string Reason);
