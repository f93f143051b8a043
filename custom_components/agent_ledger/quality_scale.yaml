rules:
  # Bronze
  action-setup: done
  appropriate-polling:
    status: exempt
    comment: The entities are pushed to. Only document folders are scanned, every five minutes.
  brands:
    status: done
    comment: The icon ships in brand/.
  common-modules: done
  config-flow: done
  config-flow-test-coverage: done
  dependency-transparency: done
  docs-actions: done
  docs-conditions:
    status: exempt
    comment: The integration has no conditions.
  docs-high-level-description: done
  docs-installation-instructions: done
  docs-removal-instructions: done
  docs-triggers:
    status: exempt
    comment: The integration has no triggers.
  entity-event-setup: done
  entity-unique-id: done
  has-entity-name: done
  runtime-data: done
  test-before-configure:
    status: done
    comment: Folders and the embeddings server are tried before options are saved.
  test-before-setup: done
  unique-config-entry: done

  # Silver
  action-exceptions: done
  config-entry-unloading: done
  docs-configuration-parameters: done
  docs-installation-parameters:
    status: exempt
    comment: Adding the integration takes no input.
  entity-unavailable:
    status: exempt
    comment: The entities have no device to lose. A failing disk or server is their state.
  integration-owner:
    status: done
    comment: The code owner is a placeholder until the project has a public address.
  log-when-unavailable:
    status: done
    comment: The disk and the embeddings server are logged when they fail and recover.
  parallel-updates: done
  reauthentication-flow:
    status: done
    comment: For the optional embeddings server's API key.
  test-coverage: done

  # Gold
  devices: done
  diagnostics: done
  discovery:
    status: exempt
    comment: There is no device or service to discover.
  discovery-update-info:
    status: exempt
    comment: There is no device or service to discover.
  docs-data-update: done
  docs-examples: done
  docs-known-limitations: done
  docs-supported-devices:
    status: done
    comment: docs/commands.md says how each kind of device is recovered.
  docs-supported-functions: done
  docs-troubleshooting: done
  docs-use-cases: done
  dynamic-devices:
    status: exempt
    comment: There is one service device.
  entity-category: done
  entity-device-class: done
  entity-disabled-by-default:
    status: exempt
    comment: There are seven entities, and none is obscure.
  entity-translations: done
  exception-translations: done
  icon-translations: done
  reconfiguration-flow:
    status: exempt
    comment: Adding the integration takes no input. Everything else is an option.
  repair-issues: done
  stale-devices:
    status: exempt
    comment: There is one service device.

  # Platinum
  async-dependency:
    status: exempt
    comment: >-
      No library talks to a device or service: network calls use aiohttp directly. The
      requirements are synchronous and work on local data, outside the event loop.
  inject-websession: done
  strict-typing: done
