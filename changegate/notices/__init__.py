"""Messages to owners, by Slack, e-mail or a plain webhook."""
