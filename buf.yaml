version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENT_MESSAGE
    - COMMENT_RPC
    - COMMENT_SERVICE
    - COMMENT_ENUM
  ignore_only:
    # Both ends of a peer stream send the same message.
    RPC_REQUEST_RESPONSE_UNIQUE: [proto/keelson/internal]
    RPC_REQUEST_STANDARD_NAME: [proto/keelson/internal]
    RPC_RESPONSE_STANDARD_NAME: [proto/keelson/internal]
