display_information:
  name: taskbell
  description: Tells you how your background work ended, where you asked for it
features:
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: taskbell
    always_online: false
  slash_commands:
    - command: /tasks
      description: Background tasks in this conversation
      usage_hint: "[status | show ID | logs ID | cancel ID | id]"
      should_escape: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - chat:write
      - commands
      - files:write
      - im:history
      - im:write
settings:
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - message.im
  interactivity:
    is_enabled: true
  org_deploy_enabled: false
  socket_mode_enabled: true
  token_rotation_enabled: false
