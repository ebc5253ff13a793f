"""The course's charts. Each returns a `Chart`, and draws on `ax` if given one."""

from lesson_kit.views.plot.comparisons import calls as calls
from lesson_kit.views.plot.comparisons import characters_per_token as characters_per_token
from lesson_kit.views.plot.comparisons import compare as compare
from lesson_kit.views.plot.comparisons import quality as quality
from lesson_kit.views.plot.comparisons import remedies as remedies
from lesson_kit.views.plot.comparisons import shares as shares
from lesson_kit.views.plot.comparisons import strips as strips
from lesson_kit.views.plot.comparisons import window as window
from lesson_kit.views.plot.turns import breakdown as breakdown
from lesson_kit.views.plot.turns import cost as cost
from lesson_kit.views.plot.turns import forecast as forecast
from lesson_kit.views.plot.turns import guess as guess
from lesson_kit.views.plot.turns import input_parts as input_parts
from lesson_kit.views.plot.turns import sizes as sizes
from lesson_kit.views.plot.turns import task_share as task_share
from lesson_kit.views.plot.turns import total as total
