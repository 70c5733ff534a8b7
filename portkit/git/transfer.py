from portkit.git.commits import commit_as as commit_as
from portkit.git.refs import current_branch as current_branch
from portkit.git.remote import fetch_upstream as fetch_upstream
