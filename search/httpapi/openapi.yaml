openapi: 3.0.3
info:
  title: usersync people search
  version: "1"
  description: Finds the active users of one company by name, phone or email.
paths:
  /v1/companies/{companyId}/users:
    get:
      operationId: searchCompanyUsers
      summary: Search or list a company's Active and Invited users
      description: >
        Needs the permission identity.users.view, for this company or for the platform.
        Results come best first, and by userId among equals.
      security:
        - bearer: []
      parameters:
        - name: companyId
          in: path
          required: true
          schema: {type: string, format: uuid}
        - name: searchTerm
          in: query
          description: >
            Up to 8 words: any mix of name, phone and email. It is plain text, with no query syntax.
            Left out or empty, it lists the company's users.
          schema: {type: string, maxLength: 256}
          example: Щукина Ю
        - name: type
          in: query
          description: Only users of this type, in any letter case.
          schema: {type: string, maxLength: 64}
          example: Agent
        - name: status
          in: query
          description: Only users in this status, in any letter case. Blocked and Archived find nobody.
          schema: {type: string, enum: [Invited, Active, Blocked, Archived]}
        - name: limit
          in: query
          schema: {type: integer, minimum: 1, maximum: 100, default: 20}
        - name: cursor
          in: query
          description: The nextCursor of the previous page, with the same term and filters.
          schema: {type: string}
      responses:
        "200":
          description: One page, empty if the term fits nobody.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Page"}
        "400":
          description: A parameter is wrong or past its limit.
          content: &problem
            application/json:
              schema: {$ref: "#/components/schemas/Problem"}
        "401":
          description: The token is missing, expired or not to be trusted.
          headers:
            WWW-Authenticate: {required: true, schema: {type: string}}
          content: *problem
        "403":
          description: The caller may not search this company.
          content: *problem
        "429":
          description: Too many searches are under way.
          headers:
            Retry-After: {required: true, schema: {type: integer}}
          content: *problem
        "503":
          description: The search engine, the identity database or the signing keys are unavailable.
          headers:
            Retry-After: {required: true, schema: {type: integer}}
          content: *problem
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file
      responses:
        "200":
          description: The description of the API.
          content:
            application/yaml: {}
components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: >
        Claims: exp, permissions (a list), access_scope (Organization or Platform) and company_id.
        iss and aud are checked where the service is configured with them.
  schemas:
    Page:
      type: object
      additionalProperties: false
      required: [items, nextCursor]
      properties:
        items:
          type: array
          items: {$ref: "#/components/schemas/User"}
        nextCursor:
          type: string
          nullable: true
          description: Null on the last page, and only there. A short page may still have a next one.
    User:
      type: object
      additionalProperties: false
      required: [userId, score, firstName, middleName, lastName, phoneNumber, email, type, status, stale]
      properties:
        userId: {type: string, format: uuid}
        score: {type: number, description: "100 or a little more for an exact match, less for a guess, 0 in a listing."}
        firstName: {type: string, example: Юлия}
        middleName: {type: string, nullable: true}
        lastName: {type: string, example: Щукина}
        phoneNumber: {type: string, nullable: true, description: Masked without identity.users.manage., example: "+7***4567"}
        email: {type: string, nullable: true, description: Masked without identity.users.manage., example: "y***@example.com"}
        type: {type: string, example: Agent}
        status: {type: string, enum: [Invited, Active]}
        stale:
          type: boolean
          description: The index matched an older version of this user. The fields shown are current.
    Problem:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error:
          type: object
          additionalProperties: false
          required: [code, message]
          properties:
            message: {type: string}
            code:
              type: string
              enum:
                - invalid_query
                - invalid_company_id
                - invalid_search_term
                - search_term_too_long
                - too_many_words
                - invalid_limit
                - invalid_type
                - invalid_status
                - invalid_cursor
                - missing_token
                - invalid_token
                - token_expired
                - unknown_access_scope
                - no_company
                - missing_permission
                - other_company
                - too_many_searches
                - search_engine_unavailable
                - identity_database_unavailable
                - signing_keys_unavailable
