openapi: 3.1.0
info:
  title: filterd
  version: "1"
  description: Score mail, report it, and look after users' models.
security:
  - token: []

paths:
  /v1/users/{address}/score:
    parameters: [&address {$ref: "#/components/parameters/address"}]
    post:
      summary: Score a message for a user
      requestBody: &message {$ref: "#/components/requestBodies/Message"}
      responses: &scored
        "200":
          description: The verdict.
          content: {application/json: {schema: {$ref: "#/components/schemas/Verdict"}}}
        default: &error {$ref: "#/components/responses/Error"}

  /v1/users/{address}/explain:
    parameters: [*address]
    post:
      summary: Show what moved a message's score for a user
      parameters: &evidence-limit
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 20}}
      requestBody: *message
      responses: &explained
        "200":
          description: The verdict and its evidence.
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
        default: *error

  /v1/users/{address}/feedback:
    parameters: [*address]
    post:
      summary: Report a message for a user
      parameters: &label
        - {name: label, in: query, required: true, schema: {enum: [spam, ham, forget]}}
      requestBody: *message
      responses: &learned
        "200":
          description: The change is stored, and the next message sees it. A repeat changes nothing.
          content: {application/json: {schema: {$ref: "#/components/schemas/Learned"}}}
        default: *error

  /v1/site/score:
    post:
      summary: Score a message with the site model alone
      requestBody: *message
      responses: *scored

  /v1/site/explain:
    post:
      summary: Show what moved a message's score in the site model
      parameters: *evidence-limit
      requestBody: *message
      responses: *explained

  /v1/site/feedback:
    post:
      summary: Teach the site model directly
      parameters: *label
      requestBody: *message
      responses: *learned

  /v1/site:
    get:
      summary: Show the site's lesson counts and thresholds
      responses:
        "200":
          description: The counts include users' reports.
          content:
            application/json:
              schema:
                type: object
                required: [hams, spams, thresholds]
                properties:
                  hams: &count {type: integer, minimum: 0}
                  spams: *count
                  thresholds: &thresholds {$ref: "#/components/schemas/Thresholds"}
        default: *error

  /v1/users:
    get:
      summary: Find users
      parameters:
        - {name: q, in: query, description: "Part of a name, or an alias.", schema: {type: string}}
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 50}}
      responses:
        "200":
          description: How many match, and the first of them in order.
          content:
            application/json:
              schema:
                type: object
                required: [total, users]
                properties:
                  total: *count
                  users: {type: array, items: {type: string}}
        default: *error

  /v1/users/{address}:
    parameters: [*address]
    get:
      summary: Show a user's model
      responses:
        "200":
          description: Its size and age. A user with no lessons and no thresholds is a 404.
          content: {application/json: {schema: {$ref: "#/components/schemas/Account"}}}
        default: *error
    delete:
      summary: Erase a user, from the site model too. No alias is followed
      responses:
        "200":
          description: The name that was erased.
          content:
            application/json:
              schema: {type: object, required: [erased], properties: {erased: {type: string}}}
        default: *error

  /v1/users/{address}/lessons:
    parameters: [*address]
    get:
      summary: List a user's lessons
      parameters: [*limit]
      responses:
        "200":
          description: How many there are, and the newest first.
          content:
            application/json:
              schema:
                type: object
                required: [total, lessons]
                properties:
                  total: *count
                  lessons: &lessons {type: array, items: {$ref: "#/components/schemas/Lesson"}}
        default: *error

  /v1/users/{address}/lessons/{digest}:
    parameters:
      - *address
      - {name: digest, in: path, required: true, schema: &digest {type: string, pattern: "^[0-9a-f]{64}$"}}
    delete:
      summary: Undo a lesson
      responses: *learned

  /v1/users/{address}/thresholds:
    parameters: [*address]
    put:
      summary: Give a user thresholds of their own. One that is left out is copied from the site's
      requestBody:
        required: true
        content: {application/json: {schema: *thresholds}}
      responses: &thresholds-set
        "200":
          description: The user's own thresholds from now on.
          content:
            application/json:
              schema:
                type: object
                required: [thresholds]
                properties:
                  thresholds: &own-thresholds {oneOf: [*thresholds, {type: "null"}]}
        default: *error
    delete:
      summary: Return a user to the site's thresholds
      responses: *thresholds-set

  /v1/users/{address}/export:
    parameters: [*address]
    get:
      summary: Export all that is held about a user
      responses:
        "200":
          description: Each lesson comes with its feature hashes.
          content:
            application/json:
              schema:
                type: object
                required: [user, thresholds, lessons]
                properties:
                  user: {type: string}
                  thresholds: *own-thresholds
                  lessons: *lessons
        default: *error

  /v1/overview:
    get:
      summary: Get the figures of the console's first page
      responses:
        "200":
          description: Counts since the daemon started. It answers while the store is down.
          content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}
        default: *error

  /healthz:
    get:
      summary: Check that a worker answers, so that mail flows
      security: []
      responses:
        "200":
          description: Alive.
          content: {application/json: {schema: {const: {status: alive}}}}

  /readyz:
    get:
      summary: Check that the store answers too, so that mail is scored and reports are kept
      security: []
      responses:
        "200":
          description: Ready.
          content: {application/json: {schema: {const: {status: ready}}}}
        "503": *error

  /metrics:
    get:
      summary: Scrape the metrics
      security: []
      responses:
        "200":
          description: Prometheus's text format.
          content: {text/plain: {schema: {type: string}}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: The contents of http.token_file.}

  parameters:
    address:
      name: address
      in: path
      required: true
      description: An address, an alias or a login name.
      schema: {type: string}

  requestBodies:
    Message:
      description: The raw message, of at most limits.message_bytes. Its Content-Type is ignored.
      required: true
      content: {message/rfc822: {}}

  responses:
    Error:
      description: Any failure. After a 503, trying again is safe.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [code, message]
                properties:
                  code:
                    enum: [bad-request, unauthorized, not-found, method-not-allowed, timeout,
                           too-large, internal-error, store-unavailable]
                  message: {type: string, description: For people; its wording may change.}

  schemas:
    Verdict:
      type: object
      required: [verdict, probability, log_odds, model]
      properties:
        verdict: &verdict {enum: [ham, unsure, spam]}
        probability: &probability-of-spam {type: number, minimum: 0, maximum: 1}
        log_odds: {type: number}
        model: &model {enum: [user, site], description: Whether the user's own model took part.}

    Explanation:
      description: base, rest and each piece of evidence add up to log_odds.
      type: object
      required: [verdict, probability, log_odds, model, subject, base, evidence, rest]
      properties:
        verdict: *verdict
        probability: *probability-of-spam
        log_odds: {type: number}
        model: *model
        subject: {type: string}
        base: {type: number}
        rest: {type: number, description: The evidence past the limit.}
        evidence:
          type: array
          items:
            type: object
            required: [family, text, log_odds, site, user]
            properties:
              family: {type: string}
              text: {type: string, description: Comes from the message; never treat it as markup.}
              log_odds: {type: number}
              site: &share
                description: What this model adds, and its weighted counts of the feature.
                type: object
                required: [log_odds, ham, spam]
                properties: {log_odds: {type: number}, ham: {type: number}, spam: {type: number}}
              user: *share

    Learned:
      type: object
      required: [outcome, digest]
      properties:
        outcome: {enum: [learned, relabelled, forgotten, unchanged]}
        digest: *digest

    Thresholds:
      description: Probabilities of spam. Between the two, mail is unsure.
      type: object
      properties:
        ham: &probability {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
        spam: *probability

    Account:
      type: object
      required: [name, hams, spams, features, bytes, thresholds, oldest, newest]
      properties:
        name: {type: string}
        hams: *count
        spams: *count
        features: *count
        bytes: *count
        thresholds: *own-thresholds
        oldest: &lesson-time {type: [number, "null"], description: A lesson's Unix time.}
        newest: *lesson-time

    Lesson:
      type: object
      required: [digest, label, weights, log_odds_before, source, time]
      properties:
        digest: *digest
        label: {enum: [ham, spam]}
        weights:
          description: What its header and its body count for in each model; null during its batch.
          type: [object, "null"]
          properties:
            user: &numbers {type: array, items: {type: number}}
            site: *numbers
        log_odds_before: {type: number}
        source: {enum: [cli, http, imap, spamd, import]}
        time: {type: number, description: Unix time.}
        features: {type: array, items: {type: integer}, description: In an export only.}

    Overview:
      type: object
      required: [version, workers, shadow, thresholds, site, store_error, breaker_open, listeners,
                 verdicts, reported_verdicts, scores, spool]
      properties:
        version: {type: string}
        workers: *count
        shadow: {type: boolean}
        thresholds: *thresholds
        site: {type: [object, "null"], properties: {hams: *count, spams: *count}}
        store_error: {type: [string, "null"]}
        breaker_open: {type: boolean}
        listeners:
          type: array
          items:
            type: object
            properties:
              protocol: {enum: [smtp, lmtp, spamd]}
              listen: {type: string}
              next_hop: {type: [string, "null"]}
              connections: *count
              messages: &counts {type: object, additionalProperties: *count}
              next_hop_attempts: *counts
        verdicts: *counts
        reported_verdicts: {type: object, additionalProperties: *counts}
        scores:
          description: Histograms of log-odds. Bin i ends at edges[i], and the last bin is open.
          type: object
          properties:
            edges: *numbers
            mail: &histograms {type: object, additionalProperties: {type: array, items: *count}}
            reported: *histograms
        spool: {type: object, properties: {reports: *count, age_seconds: *count}}
