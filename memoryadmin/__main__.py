import os
import sys

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "memoryadmin.settings"
    execute_from_command_line(["memoryadmin", *sys.argv[1:]])


if __name__ == "__main__":
    main()
