from portkit.git.log import past_lines as past_lines
