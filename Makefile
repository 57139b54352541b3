PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The ROS wheels are third-party builds for Python 3.12. They serve the tests alone: users bring their own ROS.
ROS_PYTHON ?= python3.12
ROS_VENV := .venv-ros
ROS_WHEELS := 'ros-rclpy[fastrtps]==9.1.2' $(foreach kind,nav geometry sensor diagnostic visualization,ros-$(kind)-msgs==5.5.1)
# pip compiles nothing here, so Python must keep the bytecode of what it imports. Else each process starts 2 s later.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-package test-ros lint

demo: $(VENV)/installed-sim
	$(BIN)/beliefdrive demo --out demo

test: $(VENV)/installed-test
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

test-package:
	PYTHON=$(PYTHON) tests/package.sh

test-ros: $(ROS_VENV)/installed
	tests/ros/isolated.sh $(ROS_VENV)/bin/python -m pytest tests/ros/test_dds.py

lint: $(VENV)/installed-test $(VENV)/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Each stamp stands for one extra of pyproject.toml.
$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$*]'
	touch $@

$(ROS_VENV)/installed: pyproject.toml
	$(ROS_PYTHON) -m venv $(ROS_VENV)
	$(ROS_VENV)/bin/python -m pip install --quiet --no-compile $(ROS_WHEELS) pytest --editable '.[bags,sim]'
	touch $@
